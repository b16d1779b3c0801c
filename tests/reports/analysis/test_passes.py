import pytest

from membench.outcomes.rows import successive_headlines
from membench.reports.analysis.passes import across_passes
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.reviews import set_override
from tests.support.runs import add_pass, store_run


@pytest.mark.parametrize(
    ("passes", "headlines"),
    [
        ([(1, 40, True), (2, 0, True)], [1]),
        ([(1, 40, True), (2, 39, True), (3, 40, True)], [1, 3]),
        ([(1, 20, True), (2, 30, False)], [1]),
        ([(1, 0, True), (2, 30, False)], [1, 2]),
        ([(1, 30, False), (2, 0, True)], [1]),
        ([], []),
    ],
)
def test_a_pass_that_judged_less_replaces_nothing(passes, headlines):
    assert successive_headlines(passes) == headlines


def judged_twice(db, first, second):
    def verdict(rule, system, index):
        return {True: "correct", False: "wrong", None: "unjudged"}[rule(system, index)]

    run = store_run(db, result=lambda system, r, index: {"verdict": verdict(first, system, index)})
    return Report.of_run(db, add_pass(db, run, lambda system, r, index: verdict(second, system, index))).card


def close(system, index):
    return index < (21 if system == "alpha" else 20)


def level(system, index):
    return index < 20


def clear(system, index):
    return system == "alpha"


@pytest.mark.parametrize(
    ("first", "second", "opening", "tone"),
    [
        (clear, clear, "The result holds", "success"),
        (close, lambda *row: not close(*row), "The leader changes", "warning"),
        (close, lambda system, index: close(system, 39 - index), "The judges disagree", "warning"),
        (
            lambda system, index: close("alpha" * (system == "beta"), index),
            level,
            "The result holds",
            "success",
        ),
        (clear, close, "The winner changes", "warning"),
        (
            lambda system, index: clear(system, index) if index else None,
            close,
            "The winner changes",
            "warning",
        ),
        (clear, lambda *_: None, "No more than one judge", "info"),
        (clear, lambda system, index: close(system, index) if index else None, "No more than one", "info"),
        (lambda *_: None, clear, "No more than one judge", "info"),
    ],
)
def test_the_result_holds_only_where_the_passes_agree(db, first, second, opening, tone):
    card = judged_twice(db, first, second)
    finding = across_passes(card)
    assert (finding.text[: len(opening)], finding.tone) == (opening, tone)
    assert any(each.startswith(finding.text) for each in card.warnings) == (tone == "warning")


def test_an_override_moves_no_pass_and_stays_disclosed_when_a_later_judge_agrees(db):
    run = store_run(db, {"alpha": 0}, questions=4)
    set_override(db, ResultKey(run.id, "alpha", 0, "q0"), "correct")
    card = Report.of_run(db, add_pass(db, run, lambda s, r, index: "wrong" if index else "correct")).card
    assert ([each.values["alpha"] for each in card.passes], card.disclosure.overrides) == ([0, 0.25], 1)
