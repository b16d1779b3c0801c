import pytest

from membench.reports.render import exports
from membench.reports.scorecard import Report
from tests.support.layout import ILLEGIBLE
from tests.support.runs import CEILING, FLOOR, store_run

pytestmark = pytest.mark.slow
HOSTILE = ["<b>a</b> &amp;", "$x^2$ %{y}", "</script><img src=a.png>", "![](a.png) =1+1", '"><a href=a>']


@pytest.fixture
def open_offline(chromium, db, tmp_path):
    """Any request beyond the file itself, and any complaint in the console, fails the test."""
    context, faults = chromium.browser.new_context(offline=True), []

    def open_report(run):
        (path,) = exports.export(Report.of_run(db, run), "html", tmp_path / "report.html")
        page = context.new_page()
        page.on(
            "request", lambda each: each.url.startswith((path.as_uri(), "data:")) or faults.append(each.url)
        )
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("body.drawn", timeout=120_000)
        return page

    yield open_report
    context.close()
    assert not faults


def test_eight_systems_draw_offline_with_no_label_covered_and_print(db, open_offline):
    names = ["bm25", "hybrid", "dense", "mem0", "zep", "letta", "graphiti", "ours"]
    names = [f"{name}, a memory with its weights tuned a second time"[:50] for name in names]
    systems = {name: 0.5 + 0.03 * at for at, name in enumerate(names)} | {
        "no-memory": FLOOR,
        "oracle": CEILING,
    }
    page = open_offline(store_run(db, systems, questions=100, plan={"narrowed": ["limit 100"]}))
    assert page.locator(".chart").count() == page.locator(".chart.js-plotly-plot").count() == 12
    assert page.evaluate(ILLEGIBLE) == []
    assert page.locator(".modebar-btn").count() == 0
    text = page.inner_text("body")
    assert "Coverage: partial (limit 100)" in text
    assert "a" * 64 in text and "Gold answer: {gold}" in text
    page.emulate_media(media="print")
    assert (
        page.locator("main").evaluate("main => main.getBoundingClientRect().width") < 186 * 96 / 25.4
    )  # A4.
    cut = "all => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.innerText)"
    assert page.locator(".table").evaluate_all(cut) == []
    for title in ("Accuracy by category", "Other metrics", "Why questions failed"):
        assert set(systems) <= set(page.locator(".table", has_text=title).locator("th").all_inner_texts())


def test_hostile_text_shows_literally_in_charts_tooltips_and_tables(db, open_offline):
    run = store_run(db, dict.fromkeys(HOSTILE, 0.5), categories=HOSTILE, spec={"name": HOSTILE[2]})
    page = open_offline(run)
    ranked, heat_map = page.locator(".chart").nth(0), page.locator(".chart").nth(1)
    assert sorted(ranked.locator(".ytick text").all_text_contents()) == sorted(HOSTILE)
    assert heat_map.locator(".ytick text").first.text_content() == f"{HOSTILE[0]} (id 1)"
    for bar, name in zip(
        ranked.locator(".point").all(), ranked.locator(".ytick").all_text_contents(), strict=True
    ):
        bar.hover(force=True)
        ranked.locator(".hovertext", has_text=name).wait_for()
    assert set(HOSTILE) <= set(page.locator("td").all_inner_texts())
    assert page.locator("img, a:not([href='#failures']), .chart b").count() == 0
