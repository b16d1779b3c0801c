const config = JSON.parse(document.body.dataset.config);
const drawings = [...document.querySelectorAll("[data-figure]")].map((place) => {
  const { data, layout } = JSON.parse(place.dataset.figure);
  layout.font.family = getComputedStyle(place).fontFamily;
  return Plotly.newPlot(place, data, layout, config);
});
Promise.all(drawings).then(() => document.body.classList.add("drawn"));
