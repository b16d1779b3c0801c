"""The reply cache: a file of its own, which may be deleted at any time."""

import logging
import sqlite3
import threading
import time
from pathlib import Path

log = logging.getLogger(__name__)

_BUSY_WAIT_S = 5.0


class SqliteCache:
    """Safe across threads and processes. A damaged, locked or full file gives misses, never errors."""

    def __init__(self, path: Path) -> None:
        self._path = Path(path)
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        self._warned = False

    def get(self, key: str) -> str | None:
        rows = self._execute("SELECT value FROM replies WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> None:
        self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, value)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    def _execute(self, statement: str, *values: str) -> list[tuple[str]]:
        with self._lock:
            if self._closed:
                return []
            try:
                self._connection = self._connection or self._connect()
                return self._connection.execute(statement, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                if not self._warned:
                    self._warned = True
                    log.warning(
                        "Cannot use the reply cache %s (%s). It is safe to delete.", self._path, error
                    )
                return []

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, _BUSY_WAIT_S, isolation_level=None, check_same_thread=False)
        try:
            _enter_wal_mode(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT)")
        except sqlite3.Error:
            connection.close()
            raise
        return connection


def _enter_wal_mode(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock itself, and two processes may create the file at once."""
    deadline = time.monotonic() + _BUSY_WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
