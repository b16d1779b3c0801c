"""The one next step can be taken, within the data that exists."""

import pytest

from membench.benchmarks.protocol import DRAFTED
from membench.reports.decision.assumptions import Assumptions
from membench.reports.render.brief import brief_of
from membench.store.plan import DatasetPlan
from tests.support.scorecards import command, report_of

OWN_DATA = DatasetPlan(name="custom", variant=None, revision=None, sha256="", pinned=False, licence="")


def close(system, repeat, index):
    return {"right": index % 40 < 20 + 3 * (system == "dear")}


def unsettled(db, plan, **options):
    return report_of(db, {"cheap": 0, "dear": 0}, plan=plan, result=close, **options)


@pytest.mark.parametrize(
    ("narrowed", "cases", "opening", "limit", "conversations"),
    [
        (["a limit: 40 of 1,540 questions"], 10, "Ask 250 questions:", 250, None),
        (["a limit: 40 of 100 questions"], 10, "Ask every question:", None, None),
        (
            ["a case filter: 2 of 10 cases", "a limit: 40 of 233 questions"],
            2,
            "Ask 250 questions from all 10",
            250,
            None,
        ),
        (["a cap on cases: 40 of 500 cases"], 40, "Ask 250 questions from 250 conv", 250, 250),
    ],
)
def test_more_questions_come_from_the_data_that_is_left(db, narrowed, cases, opening, limit, conversations):
    step = brief_of(unsettled(db, {"narrowed": narrowed}, cases=cases).card).step
    assert (step.kind, step.questions, step.conversations) == ("more_questions", limit, conversations)
    assert "`membench run --extend r" in step.text and f"--limit {limit or 100}" in step.text
    assert step.text.startswith(opening) and f"about ${step.cost_usd:.2f}"[:-1] in step.text


def test_with_no_data_left_the_suggested_tolerance_gives_a_pick(db):
    def result(system, repeat, index):
        return {"right": index % 200 >= 10 + 5 * (system == "cheap") or (system, index) == ("cheap", 0)}

    card = report_of(db, {"cheap": 0, "dear": 0}, questions=200, result=result).card
    step = brief_of(card).step
    assert step.kind == "set_tolerance"
    assert brief_of(card, Assumptions(tolerance=step.tolerance)).decision.pick == "cheap"


def test_own_data_can_grow_and_a_filtered_export_gets_no_advice_on_size(db):
    report = unsettled(db, {"dataset": OWN_DATA})
    step = brief_of(report.card).step
    assert step.kind == "more_data" and step.questions > 40 and step.conversations > 10
    assert brief_of(report.only([f"q{n}" for n in range(30)]).card).step.kind == "whole_run"


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [("staleness", {"size": "10"}, "option size="), ("convomem", {}, "holds no more questions")],
)
def test_only_your_own_data_is_grown_by_a_file(db, name, options, advice):
    dataset = OWN_DATA.model_copy(update={"name": name, "options": options})
    text = brief_of(unsettled(db, {"dataset": dataset}).card).step.text
    assert advice in text and "--data" not in text


def test_a_larger_draft_is_run_afresh_at_its_whole_cost(db):
    drafted = OWN_DATA.model_copy(update={"notes": [f"{DRAFTED} planted facts."]})
    grown, redrafted = (brief_of(unsettled(db, {"dataset": data}).card).step for data in (OWN_DATA, drafted))
    assert "--extend" in grown.text and "run it again" in redrafted.text and "--extend" not in redrafted.text
    assert redrafted.cost_usd > grown.cost_usd


@pytest.mark.slow
def test_the_estimate_says_what_the_sample_can_show(shared):
    run = ("run", "--benchmark", "locomo", "--data", shared / "data/locomo/locomo10.json", "--dry-run")
    two = (*run, "--adapter", "bm25", "--adapter", "recent", "--limit", 60)
    assert "This sample can show a gap of about 19 points" in command(*two)
    assert "from 9 conversations, not 2, could show 19 points, at the same cost" in command(
        *two, "--max-cases", 2
    )


def test_a_gap_that_is_one_crash_is_retried_before_more_is_paid_for(db):
    def crash(system, repeat, index):
        failed = {"status": "error", "error": "It crashed.", "error_phase": "search"}
        return failed if (system, index) == ("dear", 1) else {"right": index % 10 > 0}

    step = brief_of(report_of(db, {"cheap": 0, "dear": 0}, result=crash, questions=30).card).step
    assert (step.kind, "retry what failed" in step.text) == ("resume", True)


def test_questions_that_words_cannot_tell_do_not_hide_that_crashes_make_the_gap(db):
    def crash(system, repeat, index):
        if index >= 20:
            return {"scores": {"words_tell": 0.0}}
        failed = {"status": "error", "error": "It crashed.", "error_phase": "search"}
        return failed if system == "b" and index in (1, 2) else {"right": index % 10 > 0}

    assert brief_of(report_of(db, {"a": 0, "b": 0}, result=crash, judged=False).card).step.kind == "resume"
