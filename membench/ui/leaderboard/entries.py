"""What can be ranked: stored runs and imported scorecards."""

from functools import lru_cache
from typing import NamedTuple

from membench.reports.compare.combine import conditions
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


class Entry(NamedTuple):
    id: str
    label: str
    run: Run | None  # None for an imported scorecard.

    @property
    def report(self) -> Report:
        return report_of(self.run) if self.run else _imported_report(database(), self.id)


def imported_entries() -> dict[str, Entry]:
    return {each.id: Entry(each.id, f"{each.name} · {each.id}", None) for each in list_imported(database())}


def all_entries() -> dict[str, Entry]:
    """Runs, newest first, then imported scorecards."""
    return {run.id: Entry(run.id, run_label(run), run) for run in list_runs(database())} | imported_entries()


def comparable_with(first: Entry, entries: dict[str, Entry]) -> list[str]:
    """`first`, and the newest finished runs that were made under its conditions."""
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
        and setup.k in (None, run.spec_json["k"])
    ]
    wanted = conditions(card)
    return [first.id, *(e.id for e in candidates[:_MOST_CANDIDATES] if conditions(e.report.card) == wanted)]


@lru_cache(maxsize=8)
def _imported_report(db: Database, imported_id: str) -> Report:
    """An id stands for one content, so this never goes stale."""
    return open_report(db, imported_id)
