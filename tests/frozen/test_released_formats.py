"""What a release wrote must open whole in every later one. Add folders here; never regenerate one.

Each holds a database and the scorecards of its runs, on model-written data with a scripted model. Its
`other` folder holds the release's further formats.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from membench import load_scorecard
from membench.drafting.review import DraftReview
from membench.engine.run.erasing import erase_job
from membench.reports.audit_model import Audit
from membench.reports.compare.sources import open_report
from membench.reports.compare.verify import verify
from membench.reports.decision.assumptions import load_assumptions
from membench.reports.render.exports import FORMATS, export_bytes
from membench.store.audits import get_audit
from membench.store.changes import ResultKey
from membench.store.database import open_database
from membench.store.imported import list_imported
from membench.store.people import people_file
from membench.store.results import get_detail
from membench.store.runs import get_run, list_runs
from tests.support.documents import assert_contains
from tests.support.engine import card_of, database, resume_here, run_here

HERE = Path(__file__).parent
WORDING = ("written_by", "warnings", "coverage_reasons", "published")  # A later version may improve these.


@pytest.fixture(params=sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def release(request, home):
    home.mkdir()
    shutil.copy(request.param / "membench.sqlite", home / "membench.db")
    return request.param


def test_deleting_an_old_run_empties_the_migrations_backup_too(home):
    home.mkdir()
    shutil.copy(HERE / "format-1-schema-0002/membench.sqlite", home / "membench.db")
    db = open_database(home / "membench.db")
    for run in list_runs(db):
        erase_job(db, run.job)
    (backup,) = home.glob("*.backup")
    with closing(sqlite3.connect(backup)) as connection:
        for table in ("run", "question", "result", "blob", "verdict", "memory"):
            assert not connection.execute(f"SELECT * FROM {table}").fetchall()


def label(path):
    return path.relative_to(HERE).as_posix()


def others(name):
    return pytest.mark.parametrize("path", sorted(HERE.glob(f"format-*/other/{name}")), ids=label)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.json")), ids=label)
def test_a_scorecard_loads_whole_and_verifies(path):
    card = load_scorecard(path)
    assert_contains(card.model_dump(mode="json"), read(path))
    assert verify(card).differences == []


def test_every_run_still_gives_its_scorecard(release):
    saved = {card["run"]["id"]: card for card in map(read, release.glob("*.json"))}
    runs = list_runs(database())
    assert runs
    for run in runs:
        report = open_report(database(), run.id)
        then = {name: value for name, value in saved[run.id].items() if name not in WORDING}
        del then["headline"]["sentence"]
        assert_contains(json.loads(export_bytes(report, "json")), then)
        assert all(export_bytes(report, kind) for kind in FORMATS if kind != "hypotheses")


def test_no_row_prompt_or_import_is_lost(release, tmp_path):
    db = database()
    with closing(sqlite3.connect(shutil.copy(release / "membench.sqlite", tmp_path / "before"))) as before:
        for (table,) in before.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            count = f'SELECT count(*) FROM "{table}"'
            assert db.rows(count) == before.execute(count).fetchall() != [(0,)], table
    judged = read(release / "judged.json")
    for row in judged["questions"]:
        detail = get_detail(db, ResultKey(judged["run"]["id"], row["system"], row["repeat"], row["id"]))
        assert all(text in detail.prompt for text in (row["question"], detail.hits[0]["text"]))
        assert [verdict.votes[0]["reply"] in ("YES", "NO") for verdict in detail.verdicts] == [True, True]
    (imported,) = list_imported(db)
    assert open_report(db, imported.id).card.run.id == read(release / "keyless.json")["run"]["id"]


def test_the_paused_run_resumes_and_keeps_its_answers(release, model_server):
    model_server.models.append("stand-in")
    then = read(release / "paused.json")
    paused = get_run(database(), then["run"]["id"])
    card = card_of(resume_here(paused, **({} if paused.spec.budget is None else {"budget": 5})))
    assert (card.run.state, [system.counts.pending for system in card.systems]) == ("finished", [0])
    answered = {(row["id"], row["answer"]) for row in then["questions"] if row["answer"]}
    assert answered and answered <= {(row.id, row.answer) for row in card.questions}


@others("audit.json")
def test_an_audit_opens_whole_from_its_file_and_from_the_database(path, home):
    home.mkdir()
    shutil.copy(path.parents[1] / "membench.sqlite", home / "membench.db")
    for document in (read(path), get_audit(database(), read(path)["id"]).document):
        assert_contains(Audit.model_validate(document).model_dump(mode="json"), read(path))


@others("draft.jsonl")
def test_a_draft_can_be_reviewed_and_run(path):
    then = read(path.parents[1] / "drafted.json")["questions"]
    drafted = DraftReview(Path(shutil.copy(path, "draft.jsonl"))).questions
    assert {(each.id, each.text) for each in drafted} == {(row["id"], row["question"]) for row in then}
    rows = card_of(run_here(benchmark="custom", data="draft.jsonl", k=2)).questions
    assert {row.id: row.retrieved for row in rows} == {row["id"]: row["retrieved"] for row in then}


@others("people")
def test_a_draft_still_names_its_file_of_who_is_who(path):
    lines = (path.parent / "draft.jsonl").read_text(encoding="utf-8").splitlines()
    assert read(people_file(path.parent, lines))["person-1"] == "ana@example.com"


@others("bill.json")
def test_saved_traffic_and_prices_load_whole(path):
    assert_contains(load_assumptions(path.parent).model_dump(mode="json"), read(path))
