"""Creates, reads, updates and deletes stored runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from sqlalchemy import func, insert, update
from sqlmodel import Session, SQLModel, col, select

from membench.errors import InputError
from membench.records import Question
from membench.store.database import Database
from membench.store.jobs import notice_lost_processes
from membench.store.tables import Job, JudgingPass, QuestionRow, Result, Run

_OWN_COLUMNS = ("id", "category", "text", "gold")
_IS_RECORDING = func.coalesce(func.json_extract(Run.plan_json, "$.recording"), 0) == 1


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
    run.job = Job(id=run.id, kind="run", created_at=run.created_at)
    with db.write() as session:
        session.add_all([run.job, run])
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
    """Return the runs, newest first. The recorded example comes last, so pages prefer the user's own."""
    notice_lost_processes(db)
    with db.read() as session:
        return list(session.exec(select(Run).order_by(_IS_RECORDING, col(Run.created_at).desc())))


def own_runs(db: Database) -> list[Run]:
    """Return the runs that were made here. An imported one must never decide about local files or runs."""
    return [run for run in list_runs(db) if not run.imported]


def require_own(run: Run, action: str) -> None:
    """Refuse an imported run. `action` completes "so it cannot be ...", as "resumed" does."""
    if run.imported:
        raise InputError(
            f"Run {run.id} was imported from a bundle, so it cannot be {action}. You can read it, compare it "
            f"and judge it again. To run the same experiment here, use: membench repeat {run.id}"
        )


def get_run(db: Database, reference: str) -> Run:
    """The run with this id, or the newest for "latest", which is never a recorded example."""
    notice_lost_processes(db)
    newest = select(Run).where(~_IS_RECORDING).order_by(col(Run.created_at).desc()).limit(1)
    with db.read() as session:
        run = session.exec(newest).first() if reference == "latest" else session.get(Run, reference)
    if run is not None:
        return run
    if reference == "latest" and (examples := list_runs(db)):
        raise InputError(f"`latest` never means the recorded example. Name it by its id, {examples[0].id}.")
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


def replace_sources(db: Database, run_id: str, sources: Mapping[str, str | None]) -> None:
    """Disclose, by system, the SHA-256 of the code that takes the place of the one that was planned."""
    with db.write() as session:
        plan = session.get_one(Run, run_id).plan_json
        systems = [
            each | {"source_sha256": sources[each["name"]]} if each["name"] in sources else each
            for each in plan["systems"]
        ]
        touch(session, run_id, plan_json=plan | {"systems": systems})


def add_warnings(db: Database, run_id: str, warnings: Sequence[str]) -> None:
    """Disclose something that was learnt after the run was planned."""
    if warnings:
        with db.write() as session:
            plan = session.get_one(Run, run_id).plan_json
            merged = list(dict.fromkeys([*plan["warnings"], *warnings]))
            touch(session, run_id, plan_json=plan | {"warnings": merged})
