import json
import socket
from pathlib import Path

import pytest

from membench.reports.scorecard import Report
from membench.store.imported import read_imported
from tests.support.cli import membench
from tests.support.engine import MODEL, database, run_here
from tests.support.runs import store_run
from tests.support.scorecards import command, document_of, report_of, saved

pytestmark = pytest.mark.slow


@pytest.fixture
def document(db):
    return document_of(report_of(db, {"alpha": 0.95, "beta": 0.1}))


def test_verify_needs_no_database_or_network_and_says_what_it_proves(document, monkeypatch):
    monkeypatch.setenv("MEMBENCH_HOME", "untouched")
    monkeypatch.delattr(socket, "socket")
    printed = command("verify", saved(document))
    assert "follows from the 80 question rows" in printed
    assert "does not prove that the run took place" in printed
    assert not Path("untouched").exists()


def test_an_edited_headline_figure_makes_verify_exit_1(document):
    document["systems"][1]["metrics"]["accuracy"]["value"] += 0.001
    assert "systems[beta].metrics.accuracy.value" in membench("verify", saved(document), expect=1).stdout


def test_one_edited_outcome_makes_verify_exit_1(document):
    row = next(row for row in document["questions"] if row["outcome"] == "wrong")
    row["outcome"] = "correct"
    assert f"questions[{row['id']}, {row['system']}].outcome" in command("verify", saved(document), expect=1)


def test_compare_ranks_runs_files_and_imports_together(db, document):
    imported = command("import", saved(document_of(report_of(db, {"gamma": 0.2})), "g.json"), "-q").strip()
    store_run(db, {"delta": 0.3})
    printed = command("compare", saved(document), "latest", imported, "--save-scorecard", "all.json")
    assert "Pick alpha" in printed
    assert all(text in printed for text in ("gamma − beta", "Published figures (not comparable)", "token F1"))
    command("verify", "all.json")


def test_compare_refuses_another_k_and_names_it(db):
    one, other = store_run(db), store_run(db, spec={"k": 5})
    assert f"k differs: 10 in {one.id}; 5 in {other.id}." in command("compare", one.id, other.id, expect=2)


def test_an_import_is_kept_whole_listed_shown_exported_and_removed(db, document):
    imported = command("import", saved(document), "-q").strip()
    assert command("import", "scorecard.json", "-q").strip() == imported
    assert read_imported(db, imported) == Path("scorecard.json").read_bytes()
    assert command("import").count(imported) == 1
    assert all(text in command("show", imported) for text in ("Pick alpha", "Disclosure", "Cost by phase"))
    command("export", imported, "-o", "again.json")
    assert json.loads(Path("again.json").read_text(encoding="utf-8")) == document
    command("import", "--remove", imported)
    assert "No scorecard has been imported" in command("import")


def test_an_edited_scorecard_is_shown_and_passed_on_only_under_a_warning(document):
    document["headline"]["winner"] = "beta"
    imported = command("import", saved(document), "-q").strip()
    assert "Warning: This scorecard fails verification" in command("show", imported)
    command("export", imported, "-o", "card.md")
    assert "fails verification" in Path("card.md").read_text(encoding="utf-8")


def test_the_format_follows_the_suffix_unless_it_is_named(db):
    store_run(db)
    command("export", "latest", "-o", "a.jsonl", "--system", "beta")
    command("export", "latest", "--output", "b.json", "--format", "md")
    assert Path("a.jsonl").read_text(encoding="utf-8").startswith('{"question_id": "q0"')
    assert Path("b.json").read_text(encoding="utf-8").startswith("# membench scorecard")


def test_text_from_a_scorecard_cannot_steer_the_terminal(db):
    printed = command("show", saved(document_of(report_of(db, {"\x1b[2J[bold]x": 1}))))
    assert "\x1b" not in printed
    assert "[bold]x" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "missing.json"], "There is no file at missing.json"),
        (["verify", "."], "is a folder"),
        (["compare", "latest"], "two or more"),
        (["compare", "latest", "latest"], "no runs yet"),
        (["show", "r0000000"], "no run 'r0000000'"),
        (["show", "missing.json"], "There is no file at missing.json"),
        (["import", "missing.json"], "There is no file at missing.json"),
        (["import", "--remove", "i0"], "no imported scorecard 'i0'"),
    ],
)
def test_bad_input_exits_2(arguments, cause):
    assert cause in command(*arguments, expect=2)


def test_a_repeat_asks_everything_afresh_and_compares_with_its_original(model_server):
    run = run_here(
        limit=5,
        seed=2,
        k=3,
        judge_models=[MODEL],
        judge_prompt="Gold answer: {gold}\nPrediction: {prediction}",
    )
    original = document_of(Report.of_run(database(), run))
    assert "--limit 5 --seed 2 --k 3" in command("repeat", saved(original), "--dry-run")
    assert len(model_server.chats) == 10 + 24
    command("repeat", "scorecard.json", "--save-scorecard", "again.json")
    assert len(model_server.chats) == 20 + 24
    assert "Reproduced exactly" in command("compare", "scorecard.json", "again.json")


def test_a_repeat_on_other_data_is_refused():
    original = document_of(Report.of_run(database(), run_here(limit=2)))
    original["disclosure"]["dataset"]["sha256"] = "b" * 64
    assert "The data differs" in command("repeat", saved(original), expect=2)
