"""What a release wrote must open whole in every later one. Add folders here; never regenerate one.

Each holds a database and the scorecards of its runs, on model-written data with a scripted model.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from membench import load_scorecard
from membench.reports.compare.sources import open_report
from membench.reports.compare.verify import verify
from membench.reports.render.exports import FORMATS, export_bytes
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.imported import list_imported
from membench.store.results import get_detail
from membench.store.runs import list_runs
from tests.support.documents import assert_contains
from tests.support.engine import database

HERE = Path(__file__).parent
WORDING = ("written_by", "warnings", "coverage_reasons", "published")  # A later version may improve these.


@pytest.fixture(params=sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def release(request, home):
    home.mkdir()
    shutil.copy(request.param / "membench.sqlite", home / "membench.db")
    return request.param


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.json")), ids=lambda path: path.stem)
def test_a_scorecard_loads_whole_and_verifies(path):
    card = load_scorecard(path)
    assert_contains(card.model_dump(mode="json"), read(path))
    assert verify(card).differences == []


def test_every_run_still_gives_its_scorecard(release):
    saved = {card["run"]["id"]: card for card in map(read, release.glob("*.json"))}
    runs = list_runs(database())
    assert runs
    for run in runs:
        report = Report.of_run(database(), run)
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
