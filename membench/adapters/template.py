"""A memory system for membench, on SQLite's full-text search. Replace each method's body with your own.

Only `load_sessions` and `search` are required, and any method may be `async`.
"""

import re
import sqlite3
from collections.abc import Sequence

from membench import Context, Hit, Query, Session


class MyMemory:
    """One instance serves one user's history."""

    name = "mine"
    reopenable = True  # `open` finds the memories again, so a resumed run need not load them twice.
    shares_store = True  # In an audit, all users are in one store.

    def __init__(self, stem: bool = True) -> None:
        """Each keyword is an option: `--adapter FILE.py:MyMemory:stem=false`."""
        self.tokenizer = "porter" if stem else "unicode61"

    def open(self, context: Context) -> None:
        """Called first. For model calls, `context.models.proxy()` is a metered OpenAI-compatible endpoint."""
        self.user = context.namespace
        self.db = sqlite3.connect((context.shared_workspace or context.workspace) / "memory.db", timeout=60)
        self.db.execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS turn USING fts5(text, id UNINDEXED, date UNINDEXED, "
            f"session UNINDEXED, user UNINDEXED, tokenize={self.tokenizer})"
        )

    def load_sessions(self, sessions: list[Session]) -> None:
        """Store the sessions, and return only once they can be searched."""
        rows = [
            (f"{turn['speaker']}: {turn['text']}", turn["id"], session["date"], session["id"], self.user)
            for session in sessions
            for turn in session["turns"]
        ]
        with self.db:
            self.db.executemany("INSERT INTO turn VALUES (?, ?, ?, ?, ?)", rows)

    def search(self, query: Query) -> list[Hit]:
        """Return the best hits first. Each one's `source_ids` names the turns it came from, for recall."""
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query.text)) or '""'
        sql = "SELECT text, id, date FROM turn WHERE turn MATCH ? AND user = ? ORDER BY rank LIMIT ?"
        rows = self.db.execute(sql, (words, self.user, query.k))
        return [Hit(text, source_ids=(turn_id,), date=date) for text, turn_id, date in rows]

    def list_memories(self) -> list[Hit]:
        """Return everything stored, so that a failure shows as "never stored" or as "not retrieved"."""
        rows = self.db.execute("SELECT text, id, date FROM turn WHERE user = ?", (self.user,))
        return [Hit(text, source_ids=(turn_id,), date=date) for text, turn_id, date in rows]

    def forget(self, session_ids: Sequence[str]) -> None:
        """Remove these sessions only."""
        rows = [(self.user, session_id) for session_id in session_ids]
        with self.db:
            self.db.executemany("DELETE FROM turn WHERE user = ? AND session = ?", rows)

    def delete(self) -> None:
        """Remove the whole user."""
        with self.db:
            self.db.execute("DELETE FROM turn WHERE user = ?", (self.user,))

    def close(self) -> None:
        self.db.close()
