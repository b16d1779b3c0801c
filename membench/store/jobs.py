"""Keeps the state, progress, cancel flag and spending of every job, so that any tab or terminal sees it."""

import hashlib
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from membench.errors import InputError
from membench.models.spending.ledger_file import read_liability
from membench.records import JobKind, JobState
from membench.store import journal
from membench.store.database import Database
from membench.store.plan import SETTLED
from membench.store.tables import AuditRow, Job, JudgingPass, Result, Run
from membench.store.writer import apply_journal

ACTIVE = ("queued", "running")
_OPEN = ("pending", "retrieved")
_ROUNDING_USD = 1e-9


def new_job_id(kind: JobKind) -> str:
    # The leading letter keeps spreadsheets from reading an id such as 12e45678 as a number.
    letter = {"run": "r", "audit": "a"}.get(kind, "j")
    return letter + secrets.token_hex(4)[1:]


@contextmanager
def own_job(db: Database, job_id: str, *, wait_s: float = 1.0) -> Iterator[None]:
    """Lock a job, so that this process is its only writer. The lock is freed if the process dies."""
    lock = FileLock(db.home / "locks" / f"{job_id}.lock", thread_local=False)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        noun = "Run" if job_id.startswith("r") else "Job"
        raise InputError(f"{noun} {job_id} is still running. Wait for it, or cancel it first.") from None
    try:
        yield
    finally:
        lock.release()


def list_jobs(db: Database) -> list[Job]:
    """Return every job, the newest first."""
    notice_lost_processes(db)
    with db.read() as session:
        return list(session.exec(select(Job).order_by(col(Job.created_at).desc())))


def get_job(db: Database, job_id: str) -> Job:
    notice_lost_processes(db)
    with db.read() as session:
        if job := session.get(Job, job_id):
            return job
    raise InputError(f"There is no run {job_id!r}, and no other job. `membench runs --all` lists them.")


def resume_key(kind: JobKind, inputs: str) -> str:
    return hashlib.sha256(f"{kind} {inputs}".encode()).hexdigest()[:16]


def unfinished_job(db: Database, resume_key: str) -> str | None:
    """Return the id of the job that a start with the same inputs carries on, if there is one."""
    rows = db.rows("SELECT id FROM job WHERE resume_key = ? AND state != 'finished'", [resume_key])
    return str(rows[0][0]) if rows else None


def earlier_attempts(db: Database, kind: JobKind, inputs: str) -> tuple[int, float]:
    """Return the steps done and the dollars charged by the job that a start with these inputs carries on."""
    if job_id := unfinished_job(db, resume_key(kind, inputs)):
        return get_job(db, job_id).done, charged_usd(db, [job_id])
    return 0, 0.0


def update_job(db: Database, job_id: str, **columns: Any) -> None:
    """Change columns that no report shows, such as the progress."""
    with db.write() as session:
        session.connection().execute(update(Job).where(col(Job.id) == job_id).values(columns))


def change_job(session: Session, job_id: str, **columns: Any) -> None:
    """Change a job within a transaction. If it is a run, its readers learn that they must reload."""
    connection = session.connection()
    connection.execute(update(Job).where(col(Job.id) == job_id).values(columns))
    connection.execute(update(Run).where(col(Run.id) == job_id).values(revision=Run.revision + 1))


def mark_running(db: Database, job_id: str, cap_usd: float | None = None) -> None:
    now = time.time()
    times = {"started_at": now, "heartbeat_at": now, "finished_at": None}
    with db.write() as session:
        change_job(
            session,
            job_id,
            state="running",
            stop_reason=None,
            cancel_requested=False,
            cap_usd=cap_usd,
            **times,
        )


def mark_stopped(db: Database, job_id: str, state: JobState, reason: str | None = None) -> None:
    with db.write() as session:
        _record_stop(session, job_id, state, reason, time.time())


def _record_stop(session: Session, job_id: str, state: str, reason: str | None, at: float | None) -> None:
    """Record how a job ended. If a pass that was added to a finished run stops, only the pass says so."""
    judged = select(JudgingPass).filter_by(run_id=job_id, source="judge", discarded=None)
    newest = session.exec(judged.order_by(col(JudgingPass.number).desc())).first()
    if newest and newest.extra:
        newest.extra = state != "finished"
        newest.stop_reason = (reason or "It gave no reason.") if newest.extra else None
        open_rows = select(Result.status).filter_by(run_id=job_id).where(col(Result.status).in_(_OPEN))
        if not session.exec(open_rows.limit(1)).first():  # A resume may have been retrying errors too.
            race = session.get_one(Run, job_id).plan.race
            state, reason = "finished", SETTLED if race and race.settled else None
    change_job(session, job_id, state=state, stop_reason=reason, finished_at=at)


def delete_jobs(db: Database, job_ids: Sequence[str]) -> None:
    """Remove the jobs' rows, with those of their runs and audits. The caller owns them."""
    for job_id in job_ids:
        journal.discard(db.home, job_id)
        ledger_path(db, job_id).unlink(missing_ok=True)
    with db.write() as session:
        connection = session.connection()
        for table in (Run, AuditRow, Job):
            connection.execute(delete(table).where(col(table.id).in_(job_ids)))
        connection.execute(
            update(Run).values(revision=Run.revision + 1)
        )  # Scorecards may show a deleted audit.


def request_cancel(db: Database, job_id: str) -> None:
    update_job(db, job_id, cancel_requested=True)


def cancel_requested(db: Database, job_id: str) -> bool:
    return bool(db.rows("SELECT 1 FROM job WHERE id = ? AND cancel_requested", [job_id]))


def ledger_path(db: Database, job_id: str) -> Path:
    return db.home / "locks" / f"{job_id}.budget"


def charged_usd(db: Database, job_ids: Sequence[str]) -> float:
    """Return what counts against these jobs' budget: known spending, and unsettled calls at their worst."""
    query = "SELECT spent_usd + unsettled_usd FROM job WHERE id = ?"
    return float(sum(usd for job_id in job_ids for (usd,) in db.rows(query, [job_id])))


def book_unsettled(db: Database, job_id: str) -> None:
    """Store whatever the job's ledger file holds beyond its booked spending. The caller owns the job.

    It does no harm to do this twice, so a kill may come at any point.
    """
    path = ledger_path(db, job_id)
    if liability := read_liability(path):
        unbooked = liability.usd - charged_usd(db, liability.accounts or [job_id])
        if unbooked > _ROUNDING_USD:
            with db.write() as session:
                change_job(session, job_id, unsettled_usd=Job.unsettled_usd + unbooked)
    path.unlink(missing_ok=True)


def notice_lost_processes(db: Database) -> None:
    """Mark as stopped every active job that nobody owns, since it has lost its process."""
    for (job_id,) in db.rows("SELECT id FROM job WHERE state IN (?, ?)", ACTIVE):
        try:
            with own_job(db, job_id, wait_s=0):
                book_unsettled(db, job_id)
                _record_lost_process(db, job_id)
        except InputError:
            continue


def _record_lost_process(db: Database, job_id: str) -> None:
    with db.write() as session:
        job = session.get(Job, job_id)
        if job is not None and job.state in ACTIVE:
            state = "cancelled" if job.cancel_requested else "interrupted"
            reason = "Cancelled." if job.cancel_requested else "Its process ended unexpectedly."
            apply_journal(db, session, job_id)
            _record_stop(session, job_id, state, reason, job.heartbeat_at)
