import pytest

from membench.reports.analysis.warnings import decisive_count
from membench.reports.scorecard import Report
from membench.scoring.interface import Judgment
from membench.scoring.judge_probes import Probe
from membench.scoring.report_card import mark
from membench.spec import JudgeSpec
from membench.store.report_cards import save_card
from tests.support.runs import CEILING, FLOOR, add_pass, store_run
from tests.support.scorecards import card_of, report_of


def on(system, **changes):
    return {"result": lambda name, repeat, index: changes if name == system else {}}


def store_card(db, *, faithful):
    judged = [
        (Probe(None, "", "probe", right), Judgment("correct" if right else "wrong", None, []))
        for right in (True, False) * 10
    ]
    card = mark(judged, source="a test", seed=0)
    card.result = "pass" if faithful else "fail"
    save_card(db, "demo", JudgeSpec(models=("judge-model",)), card)


def test_a_sound_run_with_a_tested_judge_has_no_warning(db):
    store_card(db, faithful=True)
    systems = {"a": 0.9, "b": 0.2, "floor": FLOOR, "top": CEILING}
    assert card_of(db, systems, **on("top", scores={"history_share": 1.0})).warnings == []


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"check": None}, "The judge judge-model has never been tested"),
        ({"cases": 1}, "All questions come from one conversation"),
        ({"cases": 4}, "With only 4 conversations"),
        (on("beta", scores={"history_share": 0.8}), "k=10 covers most of the history: beta retrieves 80.0%"),
        ({"systems": {"refuse": FLOOR | {"skill": 0.5}}}, "The reference refuse scores"),
        ({"spec": {"answer_model": "judge-model"}}, "The judge is the reader's own model"),
        (on("beta", answer="word " * 60), "beta gives much longer answers (60 words)"),
        ({"plan": {"reader": {"model": "m", "mode": "agentic"}}}, "can cover more than k hits"),
        (on("beta", truncated=True), "beta: the reader ran out of tokens on 40 answers"),
        (on("beta", status="error"), "beta has no score for 40 of 40 questions"),
        ({"systems": {"a": 0.5, "b": {"granularity": "session"}}}, "Granularity differs"),
        ({"systems": {"agent": {"answers_itself": True}}}, "do not bind what answers itself: agent"),
        (
            {"systems": {"a": {"warnings": ["Nothing was extracted."]}}},
            "a: Nothing was extracted. (10 times)",
        ),
    ],
)
def test_warnings(db, options, warning):
    assert any(warning in text for text in card_of(db, **options).warnings)


@pytest.mark.parametrize(("options", "decisive"), [({}, 0), (on("beta", truncated=True), 1)])
def test_only_warnings_that_could_change_the_decision_count_as_decisive(db, options, decisive):
    report = report_of(db, cases=4, spec={"answer_model": "judge-model"}, **options)
    assert decisive_count(report.card, report.rows) == decisive == len(report.card.warnings) - 2


def test_a_winner_that_errors_could_unseat_is_doubted(db):
    def result(system, repeat, index):
        if system == "beta" and index >= 30:
            return {"status": "error"}
        return {"right": system == "alpha" and index < 50}

    card = card_of(db, questions=100, result=result)
    assert card.headline.winner == "alpha"
    assert "could still put beta ahead of alpha. Resume the run" in " ".join(card.warnings)


def test_a_failed_report_card_cannot_be_buried_under_a_passed_one(db):
    run = store_run(db)
    store_card(db, faithful=False)
    assert "failed its report card" in Report.of_run(db, run).card.warnings[0]
    store_card(db, faithful=True)
    assert (
        "passed its latest report card, but failed 1 earlier one" in Report.of_run(db, run).card.warnings[-1]
    )


def test_a_failed_judge_is_named_in_the_verdict_and_before_lesser_warnings(db):
    store_card(db, faithful=False)
    card = card_of(db, {"a": 0.9, "b": 0.2, "refuse": FLOOR | {"skill": 0.5}}, cases=1)
    assert card.headline.sentence.startswith("Do not rely on this: the judge failed its report card. a wins")
    openings = ["The judge judge-model failed", "The reference refuse scores", "All questions come"]
    assert len(card.warnings) == len(openings)
    assert all(map(str.startswith, card.warnings, openings))


@pytest.mark.parametrize(("unclear", "doubted"), [(9, False), (10, True)])
def test_a_score_that_rests_on_few_verdicts_is_not_quoted_bare(db, unclear, doubted):
    run = store_run(db, {"a": 1.0}, result=lambda *row: {"verdict": "unjudged"} if row[-1] < unclear else {})
    card = Report.of_run(db, run).card
    doubt = "Do not rely on this: a has no score for 10 of 40 questions. " if doubted else ""
    assert card.headline.sentence.startswith(f"{doubt}a scores 100.0%")
    assert card.warnings[0].startswith("The judge gave no verdict on 10 of 40 answers") == doubted


def test_a_judge_that_passes_everything_is_exposed_by_a_control(db):
    run = add_pass(db, store_run(db, {"a": 0.9, "refuse": FLOOR}), lambda *_: "correct")
    sentence = Report.of_run(db, run).card.headline.sentence
    assert sentence.startswith(
        "Do not rely on this: a reference with no memory does at least as well. a scores"
    )


def test_asking_the_same_judge_again_is_pointed_out(db):
    run = add_pass(db, store_run(db), lambda *_: "correct", model="judge-model")
    assert any("been through this run 2 times" in text for text in Report.of_run(db, run).card.warnings)
