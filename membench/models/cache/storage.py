"""Stores caches in SQLite files of their own, which may be deleted at any time."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_BUSY_WAIT_S = 5.0


class CacheFile:
    """Runs SQL on a cache, from any thread or process. A damaged, locked or full file never raises."""

    def __init__(
        self, path: Path, table: str, warn: Callable[[Exception], None], *, wait_s: float, wal: bool
    ) -> None:
        self._path, self._table, self._warn, self._wait_s, self._wal = path, table, warn, wait_s, wal
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._closed = self._warned = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    def execute(self, statement: str, rows: Iterable[Sequence[str | bytes]] = ((),)) -> list[Any]:
        """Run `statement` for each of `rows`, in one transaction. A failure gives no results."""
        with self._lock:
            if self._closed:
                return []
            try:
                self._connection = self._connection or self._connect()
                with self._connection as connection:
                    return [found for row in rows for found in connection.execute(statement, row)]
            except (sqlite3.Error, OSError) as error:
                if not self._warned:
                    self._warned = True
                    self._warn(error)
                return []

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, self._wait_s, check_same_thread=False)
        try:
            if self._wal:
                enter_wal_mode(connection, _BUSY_WAIT_S)
                connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {self._table}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection


class SqliteCache(CacheFile):
    """Stores model replies. Implements `ReplyCache`."""

    def __init__(self, path: Path) -> None:
        warn = partial(log.warning, "Cannot use the reply cache %s (%s). It is safe to delete.", path)
        table = "replies (key TEXT PRIMARY KEY, value TEXT)"
        super().__init__(Path(path), table, warn, wait_s=_BUSY_WAIT_S, wal=True)

    def get(self, key: str) -> str | None:
        rows = self.execute("SELECT value FROM replies WHERE key = ?", [(key,)])
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> None:
        self.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [(key, value)])


def enter_wal_mode(connection: sqlite3.Connection, wait_s: float) -> None:
    """SQLite does not wait for this lock itself, and two processes may create the file at once."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
