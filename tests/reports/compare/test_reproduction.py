import pytest

from membench.reports.compare.combine import combine
from membench.reports.compare.reproduction import repeat_name, reproductions
from tests.support.scorecards import command, differences_in, document_of, report_of


def scripted(system, repeat, index):
    return {"right": index < {"a": 90, "b": 40, "mine": 10}[system]}


def original_and_repeat(db, changed=lambda *_: {}, names=("a", "b")):
    original = report_of(db, {"a": 0, "b": 0}, questions=100, result=scripted)
    repeat = report_of(
        db,
        dict.fromkeys(names, 0),
        questions=100,
        result=lambda system, r, index: scripted(system, r, index) | changed(system, index),
        spec={"name": repeat_name(original.card)},
    )
    return original, repeat


@pytest.mark.parametrize(
    ("changed", "opening", "entries"),
    [
        (lambda *_: {}, "Reproduced exactly", 2),
        (lambda system, index: {"right": False} if index < 2 else {}, "Reproduced within chance", 2),
        (lambda system, index: {"right": False} if system == "a" and index < 20 else {}, "Not reproduced", 4),
        (lambda system, index: {"status": "error"} if index < 30 else {}, "Not reproduced", 4),
        (lambda system, index: {"leaks": 1} if (system, index) == ("b", 99) else {}, "Not reproduced", 4),
        (lambda system, index: {"status": "pending"} if index > 10 else {}, "Not verified", 2),
    ],
)
def test_a_repeat_is_checked_against_its_original_and_does_not_tie_with_it(db, changed, opening, entries):
    original, repeat = original_and_repeat(db, changed)
    (found,) = reproductions([repeat, original])
    assert found.sentence.startswith(opening)
    card = combine([repeat, original]).card
    assert len(card.headline.ranking) == entries
    assert entries == 4 or card.headline.winner == "a"
    assert (found.sentence in card.warnings) == opening.startswith("Not")


def test_a_system_that_only_the_repeat_has_is_ranked(db):
    combined = combine(original_and_repeat(db, names=("b", "mine")))
    assert combined.card.headline.ranking == ["a", "b", "mine"]
    assert combined.card.system("mine").counts.correct == 10
    assert differences_in(document_of(combined)) == []


def test_the_command_says_so(db):
    original, repeat = (report.card.run.id for report in original_and_repeat(db))
    printed = command("compare", original, repeat)
    assert f"Reproduced exactly: {repeat} repeats {original}, and all 200 results match." in printed
    assert "a wins" in printed
