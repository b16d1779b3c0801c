"""Stores scorecards imported from elsewhere, each byte for byte."""

import hashlib
import zlib
from typing import NamedTuple

from membench.errors import InputError
from membench.store.database import Database
from membench.store.tables import ImportedScorecard


class Imported(NamedTuple):
    id: str
    name: str
    created_at: float


def save_imported(db: Database, name: str, document: bytes) -> str:
    """Returns its id, which the same bytes always get."""
    imported_id = f"i{hashlib.sha256(document).hexdigest()[:12]}"
    row = ImportedScorecard(id=imported_id, name=name, document=zlib.compress(document, 3))
    with db.write() as session:
        if session.get(ImportedScorecard, imported_id) is None:
            session.add(row)
    return imported_id


def list_imported(db: Database) -> list[Imported]:
    """Newest first."""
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
