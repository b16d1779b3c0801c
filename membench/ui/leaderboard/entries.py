"""Lists what the leaderboard can rank: stored runs and imported scorecards."""

from functools import lru_cache
from typing import NamedTuple

from membench.reports.compare.conditions import mismatches
from membench.reports.compare.sources import open_report
from membench.reports.scorecard import Report
from membench.store.database import Database
from membench.store.imported import list_imported
from membench.store.runs import list_runs
from membench.store.tables import Run
from membench.ui.loading import report_of
from membench.ui.run_picker import run_label
from membench.ui.state import database

_MOST_CANDIDATES = 5


class Rankable(NamedTuple):
    """A stored run or an imported scorecard, whose report is loaded only when it is needed."""

    id: str
    label: str
    run: Run | None  # None for an imported scorecard.

    @property
    def report(self) -> Report:
        return report_of(self.run) if self.run else _imported_report(database(), self.id)


def imported_entries() -> dict[str, Rankable]:
    return {row.id: Rankable(row.id, f"{row.name} · {row.id}", None) for row in list_imported(database())}


def all_entries() -> dict[str, Rankable]:
    """Return the runs, newest first, and then the imported scorecards, by id."""
    return {r.id: Rankable(r.id, run_label(r), r) for r in list_runs(database())} | imported_entries()


def comparable_with(first: Rankable, entries: dict[str, Rankable]) -> list[str]:
    """Return the ids of `first` and of the newest finished runs that were made under its conditions."""
    card = first.report.card
    setup = card.disclosure
    # Most runs can be ruled out without reading their rows.
    candidates = [
        entry
        for entry in entries.values()
        if entry.id != first.id
        and (run := entry.run)
        and run.state == "finished"
        and run.plan_json["dataset"]["sha256"] == setup.dataset.sha256
        and run.spec_json["limit"] == setup.limit
        and setup.k in (None, run.spec.depth)
    ]
    return [first.id, *(e.id for e in candidates[:_MOST_CANDIDATES] if not mismatches([card, e.report.card]))]


@lru_cache(maxsize=8)
def _imported_report(db: Database, imported_id: str) -> Report:
    """Open an imported scorecard. Its id is a hash of its content, so the cache never goes stale."""
    return open_report(db, imported_id)
