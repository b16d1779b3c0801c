import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.reports.analysis.causes import CAUSES, cause
from membench.reports.render.charts import recall
from membench.reports.render.charts.cells import score_parts
from membench.reports.render.charts.chart import plain
from membench.reports.render.charts.colours import system_colours, translucent
from membench.reports.render.charts.failures import cause_colour, causes_in, failure_causes
from membench.reports.render.charts.grids import category_heat_map, pairwise_wins
from membench.reports.render.charts.latency import latencies
from membench.reports.render.charts.scores import ranked_scores
from membench.reports.render.charts.trade_offs import pareto_front, trade_offs
from membench.reports.scorecard import Report
from membench.reports.wording import with_interval, with_n
from tests.support.engine import database, run_here
from tests.support.runs import CEILING, FLOOR, store_run

pytestmark = pytest.mark.slow
FIELD = {"weak": 0.3, "strong": 0.9, "middling": 0.85, "none": FLOOR, "oracle": CEILING}


@pytest.fixture
def report(db):
    return Report.of_run(db, store_run(db, FIELD, questions=200))


def all_charts(report):
    card = report.card
    singles = [ranked_scores(card), category_heat_map(card), pairwise_wins(card), failure_causes(card)]
    return [*singles, *trade_offs(card), *latencies(card), recall.recall_against_k(report)]


def test_scores_are_ranked_with_their_intervals_between_the_controls(report):
    figure = ranked_scores(report.card).figure
    order = [*report.card.headline.ranking, "none", "oracle"]
    scores = [report.card.system(name).metrics["accuracy"] for name in order]
    (bars,) = figure.data
    assert list(bars.x) == [score.value for score in scores]
    assert list(bars.error_x.array) == [score.high - score.value for score in scores]
    assert list(bars.error_x.arrayminus) == [score.value - score.low for score in scores]
    assert figure.layout.yaxis.ticktext[2:] == (
        "<b>weak</b>",
        "none <i>(floor)</i>",
        "oracle <i>(ceiling)</i>",
    )
    assert [line.x0 for line in figure.layout.shapes] == [score.value for score in scores[3:]]
    assert all("n=200" in reading.text for reading in figure.layout.annotations)


def test_the_lowest_leads_where_lower_is_better_and_a_missing_score_is_no_zero(db):
    served = {"stale": {"superseded_served": 1.0}, "fresh": {"superseded_served": 0.0}, "opaque": {}}
    run = store_run(db, dict.fromkeys(served, 0.5), result=lambda system, *_: {"scores": served[system]})
    chart = ranked_scores(Report.of_run(db, run).card, "superseded_served")
    assert chart.title.endswith("lower is better")
    assert chart.figure.layout.yaxis.ticktext == ("<b>fresh</b>", "<b>stale</b>", "<b>opaque</b>")
    assert chart.figure.data[0].x == (0, 1)
    assert "no score" in chart.figure.layout.annotations[2].text


def test_a_system_has_one_colour_in_every_chart(report):
    colour = system_colours(report.card.systems)["weak"]
    for chart in all_charts(report):
        drawn = chart.figure.to_json()
        assert colour in drawn or translucent(colour, 0.9) in drawn, chart.title


def test_the_heat_map_holds_each_category_score(report):
    systems = report.card.ranked_systems
    expected = [
        [system.categories[name].metrics["accuracy"].value for system in systems]
        for name in report.card.disclosure.categories
    ]
    assert [list(row) for row in category_heat_map(report.card).figure.data[0].z] == expected


def test_pairwise_wins_mirror_each_other_and_mark_only_real_leads(report):
    cells = {(each.y, each.x): each.text for each in pairwise_wins(report.card).figure.layout.annotations}
    marks = {(0, 1): "≈", (1, 0): "≈", (0, 2): "▲", (2, 0): "▼", (1, 2): "▲", (2, 1): "▼"}
    assert {place: text[0] for place, text in cells.items()} == marks
    pair = report.card.comparisons[1]
    assert (
        f"+{100 * pair.difference:.1f}" in cells[0, 2] and f"{pair.a_better}–{pair.b_better}" in cells[0, 2]
    )
    assert (
        f"−{100 * pair.difference:.1f}" in cells[2, 0] and f"{pair.b_better}–{pair.a_better}" in cells[2, 0]
    )


def test_the_stacks_hold_every_failure_in_the_order_that_clicks_rely_on(report):
    card, chart = report.card, failure_causes(report.card)
    assert [name for name, _ in chart.legend] == [cause(name).title for name in causes_in(card)]
    for row, system in enumerate(card.ranked_systems):
        stack = {name: trace.x[row] for name, trace in zip(causes_in(card), chart.figure.data, strict=True)}
        assert {name: count for name, count in stack.items() if count} == system.causes
    assert len(set(map(cause_colour, CAUSES))) == len(CAUSES)


@given(st.dictionaries(st.text(max_size=2), st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_pareto_front_climbs_and_covers_every_other_point(points):
    front = [points[name] for name in pareto_front(points)]
    steps = list(dict.fromkeys(front))
    assert [merit for _, merit in steps] == sorted({merit for _, merit in steps})
    assert all(any(p <= price and m >= merit for p, m in front) for price, merit in points.values())


def test_an_unknown_cost_is_named_and_never_drawn_as_zero(db):
    systems = {"cheap": 0.3, "good": 0.9, "dear": 0.5, "hosted": {"skill": 0.95, "remote": True}}
    cost = trade_offs(Report.of_run(db, store_run(db, systems, questions=100)).card)[0]
    assert "on both axes: cheap and good. Unknown, so left out: hosted." in cost.note
    assert [dot.x[0] for dot in cost.figure.data[1:]] == pytest.approx([0.4, 0.6, 0.2])


def test_a_score_in_a_table_is_told_from_its_small_print(report):
    score = (
        report.card.system("weak")
        .metrics["accuracy"]
        .model_copy(update={"value": 0.5, "low": 0.4, "high": 0.6})
    )
    assert score_parts(with_n(score)) == ["50.0%", "(40.0–60.0)", "n=200"]
    assert score_parts(with_interval(score)) == ["50.0%", "(40.0–60.0)"]
    assert score_parts("50.0% of 40") == []


def test_latency_boxes_are_the_stored_percentiles(report):
    box = latencies(report.card)[0].figure.data[0]
    times = report.card.ranked_systems[0].latency["search"]
    drawn = (*box.lowerfence, *box.q1, *box.median, *box.q3, *box.upperfence)
    assert drawn == (times.p5, times.p25, times.p50, times.p75, times.p95)


def test_the_recall_curve_equals_real_runs_at_each_k():
    curve = recall.recall_curves(Report.of_run(database(), run_here(k=10)))["bm25"]
    assert not curve.sampled
    for k in (1, 3, 10):
        measured = Report.of_run(database(), run_here(k=k)).card.system("bm25").metrics["recall_at_k"]
        assert (curve.recall[curve.ks.index(k)], curve.n) == (pytest.approx(measured.value), measured.n)


def test_a_sampled_recall_curve_says_so_and_still_ends_exactly(report, monkeypatch):
    exact = recall.recall_curves(report)["strong"]
    monkeypatch.setattr(recall, "_MOST_HIT_LISTS", 240)
    sampled = recall.recall_curves(report)["strong"]
    assert sampled.recall == pytest.approx(exact.recall, abs=0.1)
    assert sampled.recall[-1] == pytest.approx(report.card.system("strong").metrics["recall_at_k"].value)
    assert "estimated from a sample" in recall.recall_against_k(report).note


@pytest.mark.parametrize(
    "shape",
    [
        {"judged": False},
        {"questions": 1},
        {"systems": {"none": FLOOR}},
        {"systems": {"perfect": 1.0, "also": 1.0}},
        {"kind": "answers"},
        {"result": lambda *_: {"status": "error"}},
        {"result": lambda *_: {"status": "pending"}},
        {"result": lambda *_: {"search_s": 0.0, "context_tokens": 0}},
    ],
)
def test_a_thin_run_gives_charts_or_reasons_but_no_crash(db, shape):
    for chart in all_charts(Report.of_run(db, store_run(db, **shape))):
        assert chart.title and chart.note.endswith(".")


@given(st.text(st.sampled_from("<>&$%{}#;/ abr0é")))
def test_plain_text_holds_no_markup_and_decodes_to_itself(text):
    assert not set(plain(text)) & set("<>$%")
    assert html.unescape(plain(text)) == " ".join(text.split())
