"""A bundle must open in every later release. Add files to `bundles`; never regenerate one.

Each holds the demo's model-written data, answered and judged by a scripted model.
"""

import shutil
from pathlib import Path

import pytest

from membench.reports.bundle.importing import UNCHECKED, import_file
from membench.reports.bundle.writing import bundle_bytes
from membench.store.runs import get_run, list_runs
from tests.support.bundles import imported, lines_of, move_home
from tests.support.documents import assert_contains
from tests.support.engine import card_of, database, outcomes

HERE = Path(__file__).parent
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", sorted(HERE.glob("bundles/*.membench")), ids=lambda path: path.name)
def test_a_stored_bundle_opens_whole(db, path):
    run = get_run(db, import_file(db, path).run_id)

    def rows(bundle):
        """Importing marks a judge's check and a model's opinion as the bundle's own claims."""
        return [
            [kind, fields | {"judge_check": None, "reason": fields.get("reason", "").removesuffix(UNCHECKED)}]
            for kind, fields in lines_of(bundle)[1:]
        ]

    stated, kept = rows(path.read_bytes()), rows(bundle_bytes(db, run))
    assert len(kept) == len(stated)
    for kind in {kind for kind, _ in stated} - {"ingestion"}:  # Those have no order of their own.
        assert_contains(*([fields for each, fields in side if each == kind] for side in (kept, stated)))


@pytest.mark.parametrize("release", sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def test_every_run_of_an_earlier_release_can_be_handed_over(release, home, monkeypatch, tmp_path):
    home.mkdir()
    shutil.copy(release / "membench.sqlite", home / "membench.db")

    def result(run):
        card = card_of(run)
        return outcomes(run), card.coverage, card.headline, [(s.metrics, s.usage) for s in card.systems]

    made = [(bundle_bytes(database(), run), result(run)) for run in list_runs(database())]
    move_home(monkeypatch, tmp_path / "second")
    for bundle, before in made:
        assert result(imported(database(), bundle)) == before
