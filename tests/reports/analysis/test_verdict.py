"""The verdict is short, and warnings of one kind are one."""

import pytest

from membench.reports.analysis.verdict import TWO_LINES
from membench.reports.compare.combine import combine
from tests.support.runs import FLOOR
from tests.support.scorecards import card_of, report_of

EIGHT = [f"hybrid (weight={number})" for number in range(8)]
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
    kinds = ["has no score", "covers most of", "ran out of tokens", "Nothing was extracted"]
    merged = [text for kind in kinds for text in many.warnings if kind in text]
    assert merged == [text for text in many.warnings if all(name in text for name in EIGHT)]


def test_a_pause_does_not_blame_the_judge(db):
    card = card_of(db, state="paused", result=lambda s, r, index: {"verdict": None} if index else {})
    assert "The run stopped with 78 answers still to judge. Resume it." in card.warnings
    assert not any("The judge gave no verdict" in text for text in card.warnings)


@pytest.mark.parametrize(("skill", "warned"), [(1, True), (0, False)])
def test_tuning_is_a_warning_when_that_system_leads(db, skill, warned):
    report = report_of(db, {"a": skill, "b": 0.5}, plan={"warnings": [TUNED]})
    assert (TUNED in report.card.warnings) == warned
    assert (TUNED in combine([report, report_of(db, {"a": 0.5})]).card.warnings) == warned
