"""The Scorecard, Leaderboard and Judge pages in their empty, thin and broken states."""

import pytest

from membench.reports.compare.sources import import_scorecard
from membench.reports.render import exports
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.results import list_passes
from membench.store.reviews import set_override
from membench.store.runs import mark_running, mark_stopped, own_run
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.support.runs import FLOOR, store_run

pytestmark = pytest.mark.slow
TABS = {
    "Scorecard": (
        *("Overview", "Why it failed", "Is the lead real?", "Trade-offs", "Audit"),
        *("Monthly bill", "All figures", "Disclosure", "Export", "Verify and repeat"),
    ),
    "Judge": ("Passes", "Report card", "Blind review", "Overrides", "Outside answers", "Official verdicts"),
}


def tab_texts(title, **parameters):
    app, texts = open_app(title, **parameters), {}
    for tab in TABS[title]:
        app.session_state["tab"] = tab
        texts[tab] = text_of(drawn(app.run()))
    return texts


def test_without_runs_each_page_says_what_to_do():
    assert "Start the demo" in text_of(open_app("Scorecard"))
    assert "Run a bake-off, or import" in text_of(open_app("Leaderboard"))
    assert "Add a JSON scorecard" in text_of(open_app("Leaderboard", view="imported"))
    texts = tab_texts("Judge")
    assert "This tab needs a run" in texts["Passes"]
    assert "none is set up" in texts["Report card"] and "Choose one and test it" in texts["Report card"]


@pytest.mark.parametrize(
    ("shape", "title", "tab", "advice"),
    [
        ({"judged": False}, "Scorecard", "Export", "Run with a reader model"),
        ({"judged": False}, "Judge", "Blind review", "Choose another run, or give it a reader"),
        ({"systems": {"none": FLOOR}}, "Scorecard", "Is the lead real?", "Run two or more systems"),
        ({"kind": "answers"}, "Scorecard", "Verify and repeat", "made elsewhere"),
        ({"result": lambda *_: {"status": "error"}}, "Judge", "Official verdicts", "resume it"),
        (
            {"result": lambda *_: {"status": "pending"}, "state": "paused"},
            "Scorecard",
            "Overview",
            "resume it",
        ),
    ],
)
def test_every_tab_survives_a_thin_run_and_says_what_to_do(db, shape, title, tab, advice):
    assert advice in tab_texts(title, run=store_run(db, questions=8, **shape).id)[tab]


def test_a_leaderboard_link_outlives_one_of_its_runs(db):
    text = text_of(open_app("Leaderboard", runs=[store_run(db).id, "rgone"]))
    assert "no such run or scorecard: rgone" in text and "alpha" in text


def test_a_leaderboard_holds_a_run_in_progress_still_until_it_stops(db):
    done, live = store_run(db, {"done": 0.5}), store_run(db, {"live": 1.0})
    with own_run(db, live.id):
        mark_running(db, live.id)
        app = open_app("Leaderboard", runs=[done.id, live.id])
        assert "live wins with 100.0%" in text_of(app)
        set_override(db, ResultKey(live.id, "live", 0, "q0"), "wrong")
        assert "live wins with 100.0%" in text_of(drawn(app.run()))
        mark_stopped(db, live.id, "finished")
    assert "live wins with 97.5%" in text_of(drawn(app.run()))


def test_an_imported_scorecard_is_ranked_with_the_runs_that_match_it(db):
    theirs = store_run(db, {"theirs": 0.1})
    document = exports.export_bytes(Report.of_run(db, theirs), "json")
    mine, other = store_run(db, {"mine": 0.95}), store_run(db, {"other": 0.5}, spec={"k": 3})
    imported = import_scorecard(db, document, "theirs.json")
    app = click(open_app("Leaderboard", view="imported"), "Rank it with my runs")
    chosen = labelled(app.multiselect, "Runs and scorecards").value
    assert {imported, mine.id} <= set(chosen) and other.id not in chosen
    assert "mine wins" in text_of(app)


def test_a_judge_that_is_a_command_is_refused(db, model_server):
    run = store_run(db)
    app = open_app("Judge", {"rejudge:models": ["command:echo YES"]}, run=run.id)
    assert "Add a pass" not in [button.label for button in app.button if not button.disabled]
    assert len(list_passes(db, run.id)) == 1
