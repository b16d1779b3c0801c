"""Stores and reads what each system remembered, and the conversations that it was given."""

from collections.abc import Sequence
from sqlite3 import Cursor
from typing import Any, NamedTuple

from membench.records import Session
from membench.store.changes import ConversationChange, ListingChange, unpack
from membench.store.database import Database
from membench.store.tables import ConversationRow, ListingRow

# Past a limit, the counts are still stored, and still cover every memory.
MOST_TOKENS = 2_500_000  # Of one conversation, and of one system's memories of it: 10 MB of text.
MOST_BYTES_IN_A_RUN = 250_000_000  # Compressed.
LIMITS = "A run keeps 10 MB of text for each conversation and each listing, and 250 MB in all, compressed."
FLAGS = ("unsupported", "duplicate")

_BYTES_KEPT = """
SELECT (SELECT total(length(data)) FROM conversation WHERE run_id = ?1)
     + (SELECT total(length(data)) FROM listing WHERE run_id = ?1)
"""


class StoredMemory(NamedTuple):
    """One memory as its system listed it after ingestion, under the data set's own ids."""

    text: str
    source_ids: Sequence[str]
    date: str | None
    unsaid: Sequence[str] = ()  # Its names and numbers that nobody seems to have said.
    copy_of: int | None = None  # The place in the listing of an earlier memory that says the same.

    @property
    def flags(self) -> list[str]:
        raised = (bool(self.unsaid), self.copy_of is not None)
        return [flag for flag, is_raised in zip(FLAGS, raised, strict=True) if is_raised]


class Listed(NamedTuple):
    """The counts of one system's listing for one conversation."""

    system: str
    case_id: str
    repeat: int
    memories: int
    tokens: int
    history_tokens: int
    unsupported: int
    duplicate: int
    verbatim: bool


def save(cursor: Cursor, change: ConversationChange | ListingChange) -> None:
    """Store a conversation or a listing. A listing replaces an earlier one, as a resume may ingest again."""
    [kept] = cursor.execute(_BYTES_KEPT, [change.run_id]).fetchone()
    data = change.data if change.data and kept + len(change.data) <= MOST_BYTES_IN_A_RUN else None
    if isinstance(change, ListingChange):
        row: dict[str, Any] = change.columns | {"run_id": change.run_id, "data": data}
        marks = ", ".join("?" * len(row))
        cursor.execute(f"INSERT OR REPLACE INTO listing ({', '.join(row)}) VALUES ({marks})", [*row.values()])
    else:
        cursor.execute(
            "INSERT OR IGNORE INTO conversation (run_id, case_id, turns, data) VALUES (?, ?, ?, ?)",
            (change.run_id, change.case_id, change.turns, data),
        )


def list_listings(db: Database, run_id: str) -> list[Listed]:
    rows = db.rows(f"SELECT {', '.join(Listed._fields)} FROM listing WHERE run_id = ?", [run_id])
    return [Listed(*row)._replace(verbatim=bool(row[-1])) for row in rows]


def read_listing(db: Database, run_id: str, listed: Listed) -> list[StoredMemory]:
    """Return the stored memories of a listing. A verbatim one has none, as it equals the conversation."""
    with db.read() as session:
        row = session.get(ListingRow, (run_id, listed.system, listed.case_id, listed.repeat))
    return [StoredMemory(*fields) for fields in unpack(row.data)] if row and row.data else []


def read_conversation(db: Database, run_id: str, case_id: str) -> tuple[list[Session], int]:
    """The sessions as far as they were kept, and how many turns the whole conversation has."""
    with db.read() as session:
        row = session.get(ConversationRow, (run_id, case_id))
    return (unpack(row.data) if row and row.data else []), (row.turns if row else 0)
