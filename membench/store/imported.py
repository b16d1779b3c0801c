"""Stores what is imported from elsewhere: scorecards, each byte for byte, and the runs of bundles."""

import hashlib
import re
import zlib
from typing import NamedTuple

from sqlmodel import Session, select

from membench.errors import InputError
from membench.store.database import Database
from membench.store.tables import TABLES, ImportedScorecard, Job, Run

_RUN_ID = re.compile(r"r[0-9a-f]{7}")
# An id that a run made here still names, as when it queried a deleted run's memories, is not free.
_TAKEN = """
SELECT 1 FROM job WHERE id = ?1
UNION ALL SELECT 1 FROM run WHERE json_extract(plan_json, '$.imported') IS NULL
    AND (memories_of = ?1 OR instr(spec_json, ?1) OR instr(plan_json, ?1))
"""


class Imported(NamedTuple):
    id: str
    name: str
    created_at: float


def save_imported(db: Database, name: str, document: bytes) -> str:
    """Store an imported scorecard and return its id, which is the same for the same bytes."""
    imported_id = f"i{hashlib.sha256(document).hexdigest()[:12]}"
    row = ImportedScorecard(id=imported_id, name=name, document=zlib.compress(document, 3))
    with db.write() as session:
        if session.get(ImportedScorecard, imported_id) is None:
            session.add(row)
    return imported_id


def list_imported(db: Database) -> list[Imported]:
    """Return the imported scorecards, the newest first."""
    rows = db.rows("SELECT id, name, created_at FROM imported_scorecard ORDER BY created_at DESC")
    return [Imported(*row) for row in rows]


def read_imported(db: Database, imported_id: str) -> bytes | None:
    rows = db.rows("SELECT document FROM imported_scorecard WHERE id = ?", [imported_id])
    return zlib.decompress(rows[0][0]) if rows else None


def delete_imported(db: Database, imported_id: str) -> None:
    with db.write() as session:
        row = session.get(ImportedScorecard, imported_id)
        if row is None:
            raise InputError(f"There is no imported scorecard {imported_id!r}. `membench import` lists them.")
        session.delete(row)


class Arrival(NamedTuple):
    run_id: str
    is_new: bool


def adopt_run(db: Database, staged: Database, run: Run, *, first_hand: bool) -> Arrival:
    """Copy an imported run out of the database that holds it alone, in one transaction.

    It keeps the id that it had elsewhere, if that is free. `first_hand` means that its maker bundled it.
    """
    origin = run.imported
    assert origin
    with db.write() as session, staged.read() as source:
        for here in session.exec(select(Run)):
            made_here = not here.imported and (here.id, here.created_at) == (origin.id, origin.created_at)
            if (first_hand and made_here) or (here.imported and here.imported.sha256 == origin.sha256):
                return Arrival(here.id, is_new=False)
        run_id = _free_id(session, origin.id, origin.sha256)
        job = Job(id=run_id, kind="run", state=run.state, stop_reason=run.stop_reason)
        session.add_all(
            [job, Run(**run.model_dump(exclude={"id", "memories_of"}), id=run_id, memories_of=run_id)]
        )
        session.flush()
        for table in (each for each in TABLES if "run_id" in each.c):
            names = [f'"{column.name}"' for column in table.c if column.name != "run_id"]
            columns, marks = ", ".join(names), ", ?" * len(names)
            rows = source.connection().exec_driver_sql(f"SELECT ?, {columns} FROM {table.name}", (run_id,))
            cursor = session.connection().connection.cursor()
            statement = f"INSERT INTO {table.name} (run_id, {columns}) VALUES (?{marks})"
            cursor.executemany(statement, map(tuple, rows))  # type: ignore[arg-type]
    return Arrival(run_id, is_new=True)


def _free_id(session: Session, wanted: str, sha256: str) -> str:
    while not _RUN_ID.fullmatch(wanted) or session.connection().exec_driver_sql(_TAKEN, (wanted,)).first():
        wanted = "r" + hashlib.sha256(f"{sha256} {wanted}".encode()).hexdigest()[:7]
    return wanted
