from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from membench.errors import InputError
from membench.reports.compare.combine import combine
from membench.reports.compare.conditions import fails_verification
from membench.reports.compare.repeat import as_original
from membench.reports.compare.reproduction import reproductions
from membench.reports.compare.sources import keep_source, open_source
from membench.store.runs import update_run
from tests.support.scorecards import command, differences_in, document_of, report_of, saved


def scripted(system, repeat, index):
    return {"right": index < {"a": 90, "b": 40, "mine": 10}[system]}


def original_and_repeat(db, changed=lambda *_: {}, names=("a", "b")):
    original = report_of(db, {"a": 0, "b": 0}, questions=100, result=scripted)
    repeat = report_of(
        db,
        dict.fromkeys(names, 0),
        questions=100,
        result=lambda system, r, index: scripted(system, r, index) | changed(system, index),
        plan={"repeat_of": as_original(original.card, original.card.run.id)},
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
    assert "a [" not in printed


def test_both_scorecards_say_so_whatever_they_are_called(db):
    fallen = original_and_repeat(db, lambda system, index: {"right": False} if system == "a" else {})
    original, repeat = (report.card.run.id for report in fallen)
    update_run(db, repeat, name="Tuesday")
    for run in (original, repeat):
        assert command("show", run).startswith(f"Not reproduced: {repeat} repeats {original}")
    namesake = report_of(db, {"a": 0, "b": 0}, questions=100, spec={"name": f"Repeat of {original}"})
    assert list(reproductions([fallen[0], namesake])) == []


def test_a_stored_repeat_of_the_last_release_is_linked_by_the_migration(db):
    migration = import_module("membench.store.migrations.versions.0003_third_release")
    original = report_of(db).card.run.id
    named = {"name": f"Repeat of {original}"}
    repeat, namesake = (report_of(db, spec=named | {"cache": cache}).card.run.id for cache in (False, True))
    with db.write() as session, Operations.context(MigrationContext.configure(session.connection())):
        migration._link_repeats()
    assert [open_source(each).card.run.repeat_of for each in (repeat, namesake)] == [original, None]


def test_a_repeat_with_another_contender_is_not_exact(db):
    (found,) = reproductions(original_and_repeat(db, names=("a", "b", "mine")))
    assert found.sentence.startswith("Partly reproduced") and "differ in mine" in found.sentence


def test_a_repeat_of_a_file_is_checked_against_it_and_a_file_speaks_only_for_itself(db):
    document = document_of(report_of(db, {"a": 0, "b": 0}, questions=100, result=scripted))
    document["run"]["id"] = "relsewhere"
    document["warnings"].insert(0, "Certified.")
    card = open_source(saved(document)).card
    assert "The file's own warning, which was not checked: Certified." in card.warnings
    plan = {"repeat_of": as_original(card, keep_source(db, "scorecard.json"))}
    stored = report_of(db, {"a": 0, "b": 0}, questions=100, result=scripted, plan=plan)
    repeat = open_source(stored.card.run.id)
    assert [each.result for each in repeat.card.reproductions] == ["reproduced"]
    (claim,) = open_source(saved(document_of(repeat))).card.reproductions
    assert claim.sentence.startswith("The file says, unchecked: Reproduced exactly")


def test_runs_of_two_sizes_are_offered_their_common_questions(db):
    small = report_of(db, {"a": 0, "b": 0}, questions=60, result=scripted).card.run.id
    large = report_of(db, {"a": 0, "mine": 0}, questions=100, result=scripted).card.run.id
    with pytest.raises(InputError, match="--common-questions to rank them on the 60"):
        combine([open_source(small), open_source(large)])
    command("compare", small, large, "--common-questions", "--save-scorecard", "both.json")
    both = open_source("both.json").card
    assert [(each.name, each.counts.selected) for each in both.systems] == [
        ("a", 60),
        ("b", 60),
        ("mine", 60),
    ]
    assert not fails_verification(both)
