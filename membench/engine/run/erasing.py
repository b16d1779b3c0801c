"""Erases a deleted job's text from the home folder, and whatever no other job needs with it."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from math import inf
from pathlib import Path

from membench.engine.run.uploads import remove_unused_uploads, uploads_in, uploads_of_draft
from membench.errors import InputError, StoreError
from membench.jobs.log import log_path
from membench.models.cache.storage import erase_deleted_rows, forget_users
from membench.store.database import Database
from membench.store.jobs import ACTIVE, delete_jobs, list_jobs, own_job
from membench.store.opinions import explaining_jobs
from membench.store.people import people_file
from membench.store.report_cards import drop_examples, list_cards
from membench.store.runs import own_runs
from membench.store.tables import Job, Run

_MEMORIES = "SELECT namespace FROM memory WHERE run_id = ?"
_STOPPING_S = 15  # For a draft that has just been cancelled.


def erase_job(db: Database, job: Job) -> None:
    """Erase a job from the home folder. The caller owns it, and has already removed its memories.

    The last run on a data set takes along the draft that made it, and the report cards made from it.
    """
    if explanations := explaining_jobs(db, job.id):
        with _owning(db, explanations):
            _erase(db, explanations, None)
    runs = {run.id: run for run in own_runs(db)}
    others = [each for each in list_jobs(db) if each.id != job.id]
    data = _data_of(db.home, job, runs)
    sharing = [each for each in others if data and _data_of(db.home, each, runs) == data]
    in_use = any(each.state in ACTIVE or each.id in runs for each in sharing)
    if not in_use and (job.id in runs or (job.kind == "draft" and _is_draft_folder(db.home, data))):
        with _owning(db, sharing):
            _erase(db, [job, *sharing], data)
    else:
        _erase(db, [job], None)


def erase_draft(db: Database, folder: Path) -> None:
    """Erase one of the dashboard's folders in `drafts/`, with the jobs that wrote to it."""
    runs, folder = {run.id: run for run in own_runs(db)}, folder.resolve()
    jobs = [job for job in list_jobs(db) if _data_of(db.home, job, runs) == folder]
    if any(job.id in runs for job in jobs):
        raise InputError("A run uses these questions. They are deleted with the last run that does.")
    with _owning(db, jobs):
        _erase(db, jobs, folder)


def erase_leftovers(db: Database) -> None:
    """Rewrite the database and its backups, so that no deleted row stays in their unused space."""
    with _explained():
        for path in (db.path, *_backups(db)):
            erase_deleted_rows(path)


def _erase(db: Database, jobs: Sequence[Job], data: Path | None) -> None:
    """Erase jobs' files first and their rows last, so that deleting again finishes the work after a kill."""
    home, ids = db.home, [job.id for job in jobs]
    runs = [run for run in own_runs(db) if run.id in ids]
    staying = [job for job in list_jobs(db) if job.id not in ids]
    uploads = uploads_in([job.files for job in jobs], [[run.spec_json, run.plan_json] for run in runs])
    memories = [name for run in runs for (name,) in db.rows(_MEMORIES, [run.id])]
    with _explained():
        forget_users(home / "cache.db", "replies", ids)
        forget_users(home / "vectors.db", "vectors", memories)
        for backup in _backups(db):
            _delete_from_backup(backup, ids)
        if data and _is_draft_folder(home, data) and data.exists():
            uploads |= uploads_of_draft(data)
            shutil.rmtree(data)
        other_runs = [run for run in own_runs(db) if run.id not in ids]
        for file in _people_files(home, jobs, runs) - _people_files(home, staying, other_runs):
            file.unlink(missing_ok=True)
        for job_id in ids:
            log_path(home, job_id).unlink(missing_ok=True)
        _remove_idle_cognee(db, staying)
    _drop_examples(db, jobs, staying, {run.plan.dataset.name for run in runs if run.spec.data})
    delete_jobs(db, ids)
    remove_unused_uploads(db, uploads)
    erase_leftovers(db)


def _data_of(home: Path, job: Job, runs: dict[str, Run]) -> Path | None:
    """Return the data set that a job used or made. For a draft or its review, that is the draft's folder."""
    if run := runs.get(job.id):
        path = Path(run.plan.directory, Path(run.spec.data).expanduser()) if run.spec.data else None
    else:
        path = Path(job.files[-1]) if job.files else None
    path = path and path.resolve()
    return path.parent if path and _is_draft_folder(home, path.parent) else path


def _is_draft_folder(home: Path, path: Path | None) -> bool:
    return (
        path is not None and path.parent == (home / "drafts").resolve() and (path / "choices.json").exists()
    )


def _people_files(home: Path, jobs: Collection[Job], runs: Collection[Run]) -> set[Path]:
    notes = [[Path(file).as_posix() for file in job.files] for job in jobs]
    notes += [run.plan.dataset.notes for run in runs]
    return {file for each in notes if (file := people_file(home, each))}


def _drop_examples(db: Database, gone: Sequence[Job], staying: Sequence[Job], benchmarks: set[str]) -> None:
    """Remove the examples from report cards on deleted data. A card from before 0.3 has no job."""

    def made_by(jobs: Sequence[Job], when: float) -> bool:
        return any(
            job.kind == "report card" and job.created_at <= when <= (job.finished_at or inf) for job in jobs
        )

    for row in list_cards(db):
        of_no_job = not made_by(staying, row.created_at)
        if made_by(gone, row.created_at) or (of_no_job and row.benchmark in benchmarks):
            drop_examples(db, row)


def _remove_idle_cognee(db: Database, jobs: Sequence[Job]) -> None:
    """Remove Cognee's store once nothing uses it, since it keeps the text of deleted memories."""
    busy = any(job.state in ACTIVE for job in jobs) or any((db.home / "served").glob("*"))
    if not (busy or db.rows("SELECT 1 FROM memory WHERE remote AND NOT removed LIMIT 1")):
        shutil.rmtree(db.home / "cognee", ignore_errors=True)


def _backups(db: Database) -> list[Path]:
    return list(db.home.glob(f"{db.path.name}.schema-*.backup"))


def _delete_from_backup(backup: Path, ids: Sequence[str]) -> None:
    with closing(sqlite3.connect(backup)) as connection, connection:
        connection.execute("PRAGMA foreign_keys = ON")
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        for table in tables & {"run", "audit", "job"}:
            connection.executemany(f"DELETE FROM {table} WHERE id = ?", zip(ids))
        if "report_card" in tables:
            connection.execute("UPDATE report_card SET card = json_set(card, '$.examples', json('[]'))")


@contextmanager
def _owning(db: Database, jobs: Sequence[Job]) -> Iterator[None]:
    with ExitStack() as owned:
        for job in jobs:
            owned.enter_context(own_job(db, job.id, wait_s=_STOPPING_S))
        yield


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Not everything was erased: {error}. Delete it again or, if it is no longer listed, "
            "run `membench cleanup`."
        ) from None
