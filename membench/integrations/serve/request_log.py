"""Stores every accepted Add on disk, so that request ids are idempotent and memories survive a restart."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from membench.adapters.generic.aml import AddRequest
from membench.errors import StoreError

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS added (
    number INTEGER PRIMARY KEY, user_id TEXT NOT NULL, request_id TEXT NOT NULL, request TEXT NOT NULL,
    UNIQUE (user_id, request_id));
CREATE TABLE IF NOT EXISTS memory (
    user_id TEXT PRIMARY KEY, namespace TEXT NOT NULL, state TEXT NOT NULL, in_step INTEGER NOT NULL);
"""


@dataclass(frozen=True)
class SavedUser:
    namespace: str
    state: dict[str, Any]
    in_step: bool  # The namespace holds exactly what the log does: no Add was cut short.


class RequestLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._explained():
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(_SCHEMA)

    def request(self, user_id: str, request_id: str) -> AddRequest | None:
        rows = self._sql(
            "SELECT request FROM added WHERE user_id = ? AND request_id = ?", user_id, request_id
        )
        return AddRequest.model_validate_json(rows[0][0]) if rows else None

    def requests(self, user_id: str) -> list[AddRequest]:
        rows = self._sql("SELECT request FROM added WHERE user_id = ? ORDER BY number", user_id)
        return [AddRequest.model_validate_json(request) for (request,) in rows]

    def count(self, user_id: str) -> int:
        return int(self._sql("SELECT count(*) FROM added WHERE user_id = ?", user_id)[0][0])

    def append(self, request: AddRequest) -> None:
        """Store an Add. If the server crashes before the next `mark`, the namespace will be rebuilt."""
        row = (request.user_id, request.request_id, request.model_dump_json())
        self._sql("INSERT INTO added (user_id, request_id, request) VALUES (?, ?, ?)", *row)

    def saved(self, user_id: str) -> SavedUser | None:
        rows = self._sql("SELECT namespace, state, in_step FROM memory WHERE user_id = ?", user_id)
        return SavedUser(rows[0][0], json.loads(rows[0][1]), bool(rows[0][2])) if rows else None

    def begin_namespace(self, user_id: str, namespace: str) -> None:
        self._sql("REPLACE INTO memory VALUES (?, ?, '{}', 0)", user_id, namespace)

    def save_state(self, user_id: str, namespace: str, state: dict[str, Any]) -> None:
        sql = "UPDATE memory SET state = ? WHERE user_id = ? AND namespace = ?"
        self._sql(sql, json.dumps(state), user_id, namespace)

    def mark(self, user_id: str, *, in_step: bool) -> None:
        self._sql("UPDATE memory SET in_step = ? WHERE user_id = ?", in_step, user_id)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _sql(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explained(), self._db:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use {self._path}: {error}.") from None
