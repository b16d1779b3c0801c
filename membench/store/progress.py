"""Reads a run's progress, cheaply enough to ask every second."""

from dataclasses import dataclass

from membench.store.database import Database
from membench.store.tables import Run

_RESULTS = """
SELECT system, count(*), sum(status = 'retrieved'), sum(status = 'done'), sum(status = 'error')
FROM result WHERE run_id = ? GROUP BY system
"""
_VERDICTS = """
SELECT system, count(*), sum(verdict = 'unjudged') FROM verdict
WHERE run_id = ? AND pass_number = ? GROUP BY system
"""
_MEMORIES = """
SELECT system, count(DISTINCT case_id || ' ' || repeat) FROM memory
WHERE run_id = ? AND status IN ('ready', 'discarded') GROUP BY system
"""
_ERRORS = """
SELECT system, question_id, error_phase, error FROM result
WHERE run_id = ? AND status = 'error' ORDER BY updated_at DESC LIMIT ?
"""
_REPLIES = """
SELECT 1 FROM verdict v WHERE run_id = ? AND pass_number = ? AND (
    verdict != 'unjudged'
    OR EXISTS (SELECT 1 FROM json_each(v.votes) WHERE json_extract(value, '$.reply') IS NOT NULL)
) LIMIT 1
"""
_UNJUDGED = """
SELECT system, question_id, 'judge', error FROM verdict
WHERE run_id = ? AND pass_number = ? AND verdict = 'unjudged' LIMIT ?
"""


@dataclass(frozen=True)
class SystemProgress:
    system: str
    selected: int
    ingested: int  # Cases, out of the plan's `ingestions`.
    retrieved: int
    answered: int
    judged: int  # In the pass under way, unjudged ones included.
    unjudged: int
    errors: int
    settled: int  # Questions with nothing left to do.


@dataclass(frozen=True)
class Problem:
    system: str
    question_id: str
    phase: str
    message: str


def current_pass(db: Database, run_id: str) -> int | None:
    """The judging pass that a run or a resume works on."""
    query = "SELECT max(number) FROM judging_pass WHERE run_id = ? AND source = 'judge' AND discarded IS NULL"
    number: int | None = db.rows(query, [run_id])[0][0]
    return number


def has_replies(db: Database, run_id: str, number: int) -> bool:
    return bool(db.rows(_REPLIES, [run_id, number]))


def stopped_pass(db: Database, run_id: str) -> str | None:
    """Say why the pass that a resume would work on was stopped, if it was added to a finished run."""
    query = "SELECT stop_reason FROM judging_pass WHERE run_id = ? AND number = ? AND stop_reason IS NOT NULL"
    number = current_pass(db, run_id)
    found = db.rows(query, [run_id, number])
    return f"Judging pass {number} was stopped, and the run stays finished. {found[0][0]}" if found else None


def run_progress(db: Database, run: Run) -> list[SystemProgress]:
    number = current_pass(db, run.id)
    verdicts = {system: counts for system, *counts in db.rows(_VERDICTS, [run.id, number])}
    results = {system: counts for system, *counts in db.rows(_RESULTS, [run.id])}
    ingested = dict(db.rows(_MEMORIES, [run.memories_of]))
    progress = []
    for system in run.plan.systems:
        selected, waiting, done, errors = results.get(system.name, (0, 0, 0, 0))
        judged, unjudged = verdicts.get(system.name, (0, 0))
        progress.append(
            SystemProgress(
                system=system.name,
                selected=selected,
                ingested=ingested.get(system.name, 0),
                retrieved=waiting + done,
                answered=done,
                judged=judged,
                unjudged=unjudged,
                errors=errors,
                settled=errors + (done if number is None else judged),
            )
        )
    return progress


def recent_problems(db: Database, run_id: str, most: int = 10) -> list[Problem]:
    errors = db.rows(_ERRORS, [run_id, most])
    unjudged = db.rows(_UNJUDGED, [run_id, current_pass(db, run_id), most])
    return [Problem(*row) for row in (errors + unjudged)[:most]]
