"""Creates, locks, updates, cancels and deletes stored runs."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import delete, insert, update
from sqlmodel import Session, SQLModel, col, select

from membench.errors import InputError
from membench.records import Question, RunState
from membench.store import journal
from membench.store.database import Database
from membench.store.spending import book_unsettled
from membench.store.tables import JudgingPass, QuestionRow, Result, Run
from membench.store.writer import apply_journal

ACTIVE = ("queued", "running")
_OWN_COLUMNS = ("id", "category", "text", "gold")


def new_run_id() -> str:
    # The leading letter keeps spreadsheets from reading an id such as 12e45678 as a number.
    return f"r{secrets.token_hex(4)[1:]}"


@contextmanager
def own_run(db: Database, run_id: str, *, wait_s: float = 1.0) -> Iterator[None]:
    """Be the run's only writer. The system frees the lock when a process dies, however it dies."""
    lock = FileLock(db.home / "locks" / f"{run_id}.lock", thread_local=False)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        raise InputError(f"Run {run_id} is still running. Wait for it, or cancel it first.") from None
    try:
        yield
    finally:
        lock.release()


def question_columns(question: Question, case_id: str, position: int, erratum: str | None) -> dict[str, Any]:
    record = asdict(question)
    own = {name: record.pop(name) for name in _OWN_COLUMNS}
    return own | {"case_id": case_id, "position": position, "erratum": erratum, "record": record}


def create_run(
    db: Database,
    run: Run,
    questions: Iterable[dict[str, Any]],
    results: Iterable[dict[str, Any]],
    first_pass: JudgingPass | None,
) -> None:
    """Store a run with a row for every expected result, so that no question can vanish. Own it first."""
    with db.write() as session:
        session.add(run)
        session.flush()
        _insert_all(session, QuestionRow, run.id, questions)
        _insert_all(session, Result, run.id, results)
        if first_pass is not None:
            session.add(first_pass)


def _insert_all(session: Session, table: type[SQLModel], run_id: str, rows: Iterable[dict[str, Any]]) -> None:
    remaining = iter(rows)
    while batch := [row | {"run_id": run_id} for row in islice(remaining, 500)]:
        session.connection().execute(insert(table), batch)


def list_runs(db: Database) -> list[Run]:
    """Newest first."""
    _mark_interrupted(db)
    with db.read() as session:
        return list(session.exec(select(Run).order_by(col(Run.created_at).desc())))


def get_run(db: Database, reference: str) -> Run:
    """The run with this id, or the newest for "latest"."""
    _mark_interrupted(db)
    newest = select(Run).order_by(col(Run.created_at).desc()).limit(1)
    with db.read() as session:
        run = session.exec(newest).first() if reference == "latest" else session.get(Run, reference)
    if run is not None:
        return run
    if reference == "latest":
        raise InputError("There are no runs yet. Start one with `membench run`.")
    raise InputError(f"There is no run {reference!r}. `membench runs` lists them.")


def update_run(db: Database, run_id: str, **columns: Any) -> None:
    with db.write() as session:
        touch(session, run_id, **columns)


def touch(session: Session, run_id: str, **columns: Any) -> None:
    """Raise the run's revision. Every write that changes what a report shows must call this."""
    statement = update(Run).where(col(Run.id) == run_id).values(revision=Run.revision + 1, **columns)
    session.connection().execute(statement)


def add_warnings(db: Database, run_id: str, warnings: Sequence[str]) -> None:
    """Disclose something that was learnt after the run was planned."""
    if warnings:
        with db.write() as session:
            plan = session.get_one(Run, run_id).plan_json
            merged = list(dict.fromkeys([*plan["warnings"], *warnings]))
            touch(session, run_id, plan_json=plan | {"warnings": merged})


def mark_running(db: Database, run_id: str) -> None:
    now = time.time()
    update_run(
        db,
        run_id,
        state="running",
        stop_reason=None,
        cancel_requested=False,
        started_at=now,
        heartbeat_at=now,
        finished_at=None,
    )


def mark_stopped(db: Database, run_id: str, state: RunState, reason: str | None = None) -> None:
    update_run(db, run_id, state=state, stop_reason=reason, finished_at=time.time())


def request_cancel(db: Database, run_id: str) -> None:
    update_run(db, run_id, cancel_requested=True)


def cancel_requested(db: Database, run_id: str) -> bool:
    return bool(db.rows("SELECT 1 FROM run WHERE id = ? AND cancel_requested", [run_id]))


def delete_run(db: Database, run_id: str) -> None:
    """Remove the run's rows. The caller owns the run, and has removed its memories."""
    with db.write() as session:
        session.connection().execute(delete(Run).where(col(Run.id) == run_id))
    journal.discard(db.home, run_id)


def _mark_interrupted(db: Database) -> None:
    """An active run that nobody owns has lost its process."""
    for (run_id,) in db.rows("SELECT id FROM run WHERE state IN (?, ?)", ACTIVE):
        try:
            with own_run(db, run_id, wait_s=0):
                book_unsettled(db, run_id)
                _record_lost_process(db, run_id)
        except InputError:
            continue


def _record_lost_process(db: Database, run_id: str) -> None:
    with db.write() as session:
        run = session.get(Run, run_id)
        if run is not None and run.state in ACTIVE:
            state = "cancelled" if run.cancel_requested else "interrupted"
            reason = "Cancelled." if run.cancel_requested else "Its process ended unexpectedly."
            apply_journal(db, session, run_id)
            touch(session, run_id, state=state, stop_reason=reason, finished_at=run.heartbeat_at)
