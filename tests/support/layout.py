"""Scripts that find what a reader of a drawn page could not read."""

# The pairs of texts in one chart that cover each other, and the texts that the chart's edge cuts.
ILLEGIBLE = """() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((chart) => {
    const edge = chart.getBoundingClientRect();
    const texts = [...chart.querySelectorAll("text")].map((t) => [t.textContent, t.getBoundingClientRect()])
        .filter(([, box]) => box.width > 0);
    const cover = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return texts.flatMap(([text, box], at) => [
        ...(box.left < edge.left - 1 || box.right > edge.right + 1 ? [text] : []),
        ...texts.slice(0, at).filter(([, other]) => cover(box, other)).map(([other]) => `${other} / ${text}`),
    ]);
})"""
OFF_SCREEN = """all => all.filter((each) => each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.textContent)"""
