"""The verdict is short, its advice can be followed, and warnings of one kind are one."""

import pytest

from membench.reports.analysis.advice import more_data
from membench.reports.analysis.verdict import TWO_LINES
from membench.reports.compare.combine import combine
from membench.store.plan import DatasetPlan
from tests.support.runs import FLOOR
from tests.support.scorecards import card_of, report_of

EIGHT = [f"hybrid (weight={number})" for number in range(8)]
OWN_DATA = DatasetPlan(name="custom", variant=None, revision=None, sha256="", pinned=False, licence="")
TUNED = "The defaults of a were tuned on this benchmark's conv-26, which flatters it there."


@pytest.mark.parametrize("leaks", [0, 1])
def test_eight_troubled_systems_get_two_lines_and_one_warning_of_each_kind(db, leaks):
    def result(system, repeat, index):
        if index < 12:
            return {"status": "error"}
        return {"truncated": True, "scores": {"history_share": 0.9}, "leaks": leaks * (system in EIGHT[4:])}

    def card(names):
        systems = {name: {"warnings": ["Nothing was extracted."]} for name in names}
        return card_of(db, systems | {"floor": FLOOR | {"skill": 1}}, result=result)

    few, many = card(EIGHT[3:5]), card(EIGHT)
    assert len(many.headline.sentence) <= TWO_LINES
    assert many.headline.sentence.startswith("Do not rely on this")
    assert ("leaked" in many.headline.sentence) == bool(leaks)
    assert len(many.warnings) == len(few.warnings)
    kinds = ["has no verdict", "covers most of", "ran out of tokens", "Nothing was extracted"]
    merged = [text for kind in kinds for text in many.warnings if kind in text]
    assert merged == [text for text in many.warnings if all(name in text for name in EIGHT)]


@pytest.mark.parametrize(
    ("needed", "plan", "advice"),
    [
        (2.3, {"narrowed": ["a limit: 120 of 1,540 questions"]}, "raise the limit to 276 questions."),
        (20, {"narrowed": ["a limit: 120 of 1,540 questions"]}, "though all 1,540 may be too few."),
        (None, {"narrowed": ["a limit: 120 of 1,540 questions"]}, "120 of 1,540 questions were asked."),
        (2, {"narrowed": ["a cap on cases: 3 of 10 cases"]}, "use 6 conversations."),
        (5, {"narrowed": ["a cap on cases: 3 of 10 cases"]}, "10 conversations, though that may be too few."),
        (
            4,
            {"narrowed": ["a cap on cases: 3 of 10 cases", "a limit: 200 of 400 questions"]},
            "remove the limit and use 6 conversations.",
        ),
        (2.3, {}, "more than there is. Choose by cost or speed."),
        (2.5, {"dataset": OWN_DATA}, "(25 conversations) would settle it."),
    ],
)
def test_advice_stays_within_the_data_that_exists(db, needed, plan, advice):
    card = card_of(db, plan=plan)
    pair = card.comparisons[0].model_copy(update={"data_needed": needed})
    assert more_data([pair], card.disclosure).endswith(advice)


def test_a_close_verdict_suggests_a_higher_limit(db):
    plan = {"narrowed": ["a limit: 40 of 1,540 questions"]}
    card = card_of(db, plan=plan, result=lambda system, r, at: {"right": at < 20 + 3 * (system == "alpha")})
    assert "raise the limit to" in card.headline.sentence


def test_a_pause_does_not_blame_the_judge(db):
    card = card_of(db, state="paused", result=lambda s, r, index: {"verdict": None} if index else {})
    assert "The run stopped with 78 answers still to judge. Resume it." in card.warnings
    assert not any("The judge gave no verdict" in text for text in card.warnings)


@pytest.mark.parametrize(("skill", "warned"), [(1, True), (0, False)])
def test_tuning_is_a_warning_when_that_system_leads(db, skill, warned):
    report = report_of(db, {"a": skill, "b": 0.5}, plan={"warnings": [TUNED]})
    assert (TUNED in report.card.warnings) == warned
    assert (TUNED in combine([report, report_of(db, {"a": 0.5})]).card.warnings) == warned
