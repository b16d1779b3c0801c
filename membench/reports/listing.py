"""Summarises each run in one line, counted by the database, so that many large runs list quickly."""

from typing import Any

from membench.outcomes.rows import successive_headlines
from membench.reports.analysis.coverage import coverage
from membench.reports.model import Counts
from membench.reports.wording import timestamp
from membench.spec import DEFAULT_K
from membench.store.database import Database
from membench.store.jobs import ACTIVE
from membench.store.runs import list_runs
from membench.store.tables import Run

_STATUSES = "SELECT count(*), total(status = 'done'), total(status = 'error') FROM result WHERE run_id = ?"
_PASSES = """
SELECT p.number, p.source, count(v.verdict), total(v.verdict = 'unjudged') FROM judging_pass p
LEFT JOIN verdict v ON v.run_id = p.run_id AND v.pass_number = p.number
WHERE p.run_id = ? AND p.discarded IS NULL GROUP BY p.number
"""


def list_summaries(db: Database) -> list[dict[str, Any]]:
    """List the runs as `membench runs --json` prints them, newest first."""
    summaries = []
    for run in list_runs(db):
        plan, counts = run.plan, _unscored_counts(db, run)
        summaries.append(
            {
                "id": run.id,
                "name": run.name,
                "state": run.state,
                "stop_reason": run.stop_reason,
                "created_at": timestamp(run.began_at),
                "benchmark": plan.dataset.name,
                "systems": [system.name for system in plan.systems],
                "k": None if run.kind == "answers" else run.spec_json["k"] or DEFAULT_K,
                "context_tokens": None if run.kind == "answers" else run.spec_json["context_tokens"],
                "coverage": coverage(plan, run.state, [counts], recording=plan.recording)[0],
                "selected": counts.selected,
                "settled": counts.selected - counts.pending,
            }
        )
    return summaries


def _unscored_counts(db: Database, run: Run) -> Counts:
    """Count a run's errors, unjudged and pending rows in SQL, by the same rules as `rows.settle`."""
    found = db.rows(_PASSES, [run.id])
    passes = {number: (asked, int(unclear)) for number, _, asked, unclear in found}
    selected, done, errors = map(int, db.rows(_STATUSES, [run.id])[0])
    leading = successive_headlines(
        ((n, asked - unclear, asked == done) for n, (asked, unclear) in passes.items()),
        first_imported=any(number == 1 and source != "judge" for number, source, *_ in found),
    )
    judged, unjudged = passes[leading[-1]] if leading else (done, 0)
    awaited = done - judged if run.state in ACTIVE else 0
    return Counts(
        selected=selected,
        error=errors,
        unjudged=unjudged + done - judged - awaited,
        pending=selected - done - errors + awaited,
    )
