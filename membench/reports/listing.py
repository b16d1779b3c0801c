"""One line about each run."""

from typing import Any

from membench.reports.scorecard import build_scorecard
from membench.store.database import Database
from membench.store.runs import list_runs


def list_summaries(db: Database) -> list[dict[str, Any]]:
    """What `membench runs --json` prints, newest first."""
    summaries = []
    for run in list_runs(db):
        card = build_scorecard(db, run, questions=False)
        selected = sum(system.counts.selected for system in card.systems)
        summaries.append(
            {
                "id": run.id,
                "name": run.name,
                "state": run.state,
                "stop_reason": run.stop_reason,
                "created_at": card.run.created_at,
                "benchmark": card.disclosure.dataset.name,
                "systems": [system.name for system in card.systems],
                "coverage": card.coverage,
                "selected": selected,
                "settled": selected - sum(system.counts.pending for system in card.systems),
            }
        )
    return summaries
