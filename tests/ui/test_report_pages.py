"""The Scorecard, Leaderboard and Judge pages in their empty, thin and broken states."""

import json
import re

import pytest

from membench.reports.bundle.example import import_example
from membench.reports.compare.sources import import_scorecard
from membench.reports.render import exports
from membench.reports.render.brief import brief_of
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.jobs import mark_running, mark_stopped, own_job
from membench.store.results import list_passes
from membench.store.reviews import set_override
from tests.support.engine import run_here
from tests.support.pages import click, drawn, enter, labelled, open_app, text_of
from tests.support.runs import CEILING, FLOOR, add_pass, store_run
from tests.support.scorecards import document_of, report_of

pytestmark = pytest.mark.slow
TABS = {
    "Scorecard": ("Overview", "Monthly bill", "Why it failed", "Trade-offs", "Evidence"),
    "Judge": ("Verdicts", "Report card", "Your labels", "Outside answers"),
}

UNFOLDED = dict.fromkeys(("lead", "audits", "figures", "disclosure", "verify", "speed"), True)


def tab_texts(title, **parameters):
    app, texts = open_app(title, **parameters), {}
    for tab in TABS[title]:
        for name, value in (UNFOLDED | {"tab": tab}).items():
            app.session_state[name] = value
        texts[tab] = text_of(drawn(app.run()))
    return texts


def test_without_runs_each_page_says_what_to_do():
    assert "Start the demo" in text_of(open_app("Scorecard"))
    assert "Run a bake-off, or import" in text_of(open_app("Leaderboard"))
    assert "Add a JSON scorecard" in text_of(open_app("Leaderboard", view="imported"))
    texts = tab_texts("Judge")
    assert "This tab needs a run" in texts["Verdicts"]
    assert "none is set up" in texts["Report card"] and "Choose one and test it" in texts["Report card"]


@pytest.mark.parametrize(
    ("shape", "title", "tab", "advice"),
    [
        ({"judged": False}, "Scorecard", "Overview", "Run with a reader model"),
        ({"judged": False}, "Judge", "Your labels", "Choose another run, or give it a reader"),
        ({"systems": {"none": FLOOR}}, "Scorecard", "Evidence", "Run two or more systems"),
        ({"kind": "answers"}, "Scorecard", "Evidence", "made elsewhere"),
        (
            {"result": lambda *_: {"status": "pending"}, "state": "paused"},
            "Scorecard",
            "Overview",
            "resume it",
        ),
    ],
)
def test_every_tab_survives_a_thin_run_and_says_what_to_do(db, shape, title, tab, advice):
    assert advice in tab_texts(title, run=store_run(db, questions=8, **shape).id, export="1")[tab]


@pytest.mark.parametrize(
    ("linked", "shown"),
    [
        ("Disclosure", "Shaded words are filled in"),
        ("All figures", "Other metrics"),
        ("Export", "HTML report"),
    ],
)
def test_a_link_may_name_a_fold_or_the_export_as_its_tab(db, linked, shown):
    app = open_app("Scorecard", run=store_run(db, questions=8).id, tab=linked)
    assert shown in text_of(app) and tuple(tab.label for tab in app.tabs) == TABS["Scorecard"]


def test_the_verdict_comes_first_and_every_tab_backs_it_up(db):
    run = store_run(
        db,
        {"alpha": 0.9, "beta": 0.4, "none": FLOOR, "oracle": CEILING},
        repeats=2,
        errata=[1, 2],
        result=lambda system, repeat, index: {"status": "error", "error": "Boom."} if index == 0 else {},
    )
    run = add_pass(db, run, lambda system, *_: "correct" if system == "alpha" else "wrong")
    app = open_app("Scorecard")
    opening, _, standings = text_of(app).partition(brief_of(Report.of_run(db, run).card).why)
    assert "partial" in opening + standings and "floor" in standings
    assert "MRR by category" in text_of(enter(app, app.selectbox, "Metric", "mrr"))
    assert "Recall against k" in text_of(open_app("Scorecard", tab="Trade-offs"))

    app = open_app("Scorecard", UNFOLDED, tab="Evidence")
    markup = "".join(each.value for each in app.html)
    assert {each.strip() for each in re.findall(r"<h\d[^>]*>([^<]*)", markup)} >= {
        *("Pairwise wins", "Against the references", "Worst and best case", "Spread over repeats"),
        *("Judging passes", "Known faulty golds", "Systems", "Prompts", "Results", "Other metrics"),
        *("Verify", "Repeat"),
    }
    metrics = markup.partition("Other metrics")[2].partition("<tbody")[2].partition("</tbody")[0]
    assert metrics.count("<tr") == metrics.count("<abbr title") > 5
    app.session_state["tab"] = "Evidence"
    assert "follows from the 320 question rows" in text_of(click(app, "Verify"))


def test_the_scorecard_uses_plain_words(db):
    systems = {"a": 0.6, "b": 0.5, "none": FLOOR, "all": CEILING}
    texts = tab_texts("Scorecard", run=store_run(db, systems, questions=12, cases=3, check=None).id)
    jargon = r"\bcontrols?\b|cluster|multi_hop|context budget|`|\{\w+\}"
    assert re.findall(jargon, " ".join(texts.values()), re.IGNORECASE) == []


def test_an_imported_warning_is_marked_once_and_shown_without_backticks(db):
    text = text_of(open_app("Scorecard", run=import_example(db).run_id))
    assert "imported, not checked mem0: Mem0 ran without spaCy" in text
    assert "`" not in text and "[The imported" not in text


def test_only_a_sweep_has_a_best_setting(db):
    answers = store_run(db, questions=8, kind="answers")
    assert "Best setting" not in text_of(open_app("Scorecard", run=answers.id, tab="Trade-offs"))
    swept = run_here("bm25", limit=4, sweep_context_tokens=[250])
    text = text_of(open_app("Scorecard", run=swept.id, tab="Best setting"))
    assert "Settings were picked on these questions" in text and "250 tokens" in text


def test_a_leaderboard_offers_a_sweep_only_where_each_run_has_its_own_setting(db):
    runs = [store_run(db, questions=8, spec={"k": k}).id for k in (3, 10, 10)]
    refused = text_of(open_app("Leaderboard", runs=runs))
    assert "they differ in k" in refused and "sweep" not in refused
    assert "Settings compared" in text_of(open_app("Leaderboard", runs=runs[:2]))


def test_a_forged_import_gets_no_pick_and_cannot_be_ranked(db):
    honest = report_of(db, {"strong": 0.95, "weak": 0.1})
    document = document_of(honest)
    document["headline"] |= {"winner": "weak", "ranking": ["weak", "strong"], "sentence": "weak wins."}
    forged = import_scorecard(db, json.dumps(document).encode(), "forged.json")
    app = open_app("Leaderboard", view="imported", scorecard=forged)
    assert "No pick. Why: Do not rely on these scores: the scorecard fails verification" in text_of(app)
    assert labelled(app.button, "Rank it with my runs").disabled
    text = text_of(open_app("Leaderboard", runs=[honest.card.run.id, forged]))
    assert "they differ in verification" in text and "Next:" not in text


def test_a_leaderboard_link_outlives_one_of_its_runs(db):
    text = text_of(open_app("Leaderboard", runs=[store_run(db).id, "rgone"]))
    assert "no such run or scorecard: rgone" in text and "alpha" in text


def test_a_leaderboard_holds_a_run_in_progress_still_until_it_stops(db):
    done, live = store_run(db, {"done": 0.5}), store_run(db, {"live": 1.0})
    with own_job(db, live.id):
        mark_running(db, live.id)
        app = open_app("Leaderboard", runs=[done.id, live.id])
        assert "the run is not finished" in text_of(app)
        set_override(db, ResultKey(live.id, "live", 0, "q0"), "wrong")
        assert "97.5%" not in text_of(drawn(app.run()))
        mark_stopped(db, live.id, "finished")
    assert "live scores 97.5%" in text_of(drawn(app.run()))


def test_an_imported_scorecard_is_ranked_with_the_runs_that_match_it(db):
    theirs = store_run(db, {"theirs": 0.1})
    document = exports.export_bytes(Report.of_run(db, theirs), "json")
    mine, other = store_run(db, {"mine": 0.95}), store_run(db, {"other": 0.5}, spec={"k": 3})
    imported = import_scorecard(db, document, "theirs.json")
    app = click(open_app("Leaderboard", view="imported"), "Rank it with my runs")
    chosen = labelled(app.multiselect, "Runs and scorecards").value
    assert {imported, mine.id} <= set(chosen) and other.id not in chosen
    assert "Pick mine." in text_of(app)


def test_a_judge_that_is_a_command_is_refused(db, model_server):
    run = store_run(db)
    app = open_app("Judge", {"rejudge:models": ["command:echo YES"]}, run=run.id)
    assert "Add a pass" not in [button.label for button in app.button if not button.disabled]
    assert len(list_passes(db, run.id)) == 1
