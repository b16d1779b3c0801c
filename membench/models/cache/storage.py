"""Stores caches in SQLite files of their own, which may be deleted at any time."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from membench.files import PRIVATE_FILE

log = logging.getLogger(__name__)

_BUSY_WAIT_S = 5.0
_ERASING_WAIT_S = 60.0
# Which job or memory has used each entry, so that the entry can be deleted with the last of them.
_USES = "CREATE TABLE IF NOT EXISTS uses (key, user TEXT, PRIMARY KEY (key, user)) WITHOUT ROWID"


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

    def record_use(self, keys: Iterable[str | bytes], users: Sequence[str]) -> None:
        """Record who uses these entries. Do so before storing one, or it may be deleted as unused."""
        self.execute(
            "INSERT OR IGNORE INTO uses VALUES (?, ?)", [(key, user) for key in keys for user in users]
        )

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(PRIVATE_FILE)
        connection = sqlite3.connect(self._path, self._wait_s, check_same_thread=False)
        try:
            if self._wal:
                enter_wal_mode(connection, _BUSY_WAIT_S)
                connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {self._table}")
            connection.execute(_USES)
        except sqlite3.Error:
            connection.close()
            raise
        return connection


class SqliteCache(CacheFile):
    """Stores model replies. Implements `ReplyCache`."""

    def __init__(
        self, path: Path, on_failure: Callable[[str], None] = log.warning, *, jobs: Sequence[str] = ()
    ) -> None:
        """Open the cache for these `jobs`. `on_failure` is called once if the file is unusable."""
        self._jobs = jobs

        def warn(error: Exception) -> None:
            on_failure(
                f"Cannot use the reply cache {path} ({error}). Free space, or delete it if it is damaged."
            )

        table = "replies (key TEXT PRIMARY KEY, value TEXT)"
        super().__init__(Path(path), table, warn, wait_s=_BUSY_WAIT_S, wal=True)

    def get(self, key: str) -> str | None:
        rows = self.execute("SELECT value FROM replies WHERE key = ?", [(key,)])
        if rows:
            self.record_use([key], self._jobs)
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> None:
        had_failed = self._warned
        self._store(key, value)
        if self._warned and not had_failed:  # `on_failure` may have made room.
            self._store(key, value)

    def _store(self, key: str, value: str) -> None:
        self.record_use([key], self._jobs)
        self.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [(key, value)])


def forget_users(path: Path, table: str, users: Sequence[str]) -> None:
    """Erase the cache entries that only these jobs or memories use. A damaged cache is deleted."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, _ERASING_WAIT_S)) as connection, connection:
            connection.execute(_USES)
            gone = "DELETE FROM uses WHERE user IN (SELECT value FROM json_each(?))"
            connection.execute(gone, [json.dumps(users)])
            if connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
                connection.execute(f"DELETE FROM {table} WHERE key NOT IN (SELECT key FROM uses)")
        erase_deleted_rows(path)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):
            raise
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def erase_deleted_rows(path: Path) -> None:
    """Rewrite a database, since its free pages and its write-ahead log still hold what was deleted."""
    with closing(sqlite3.connect(path, _ERASING_WAIT_S)) as connection:
        connection.execute("VACUUM")
        (blocked, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if blocked:
        raise sqlite3.OperationalError(f"another program is still reading {path}")


def enter_wal_mode(connection: sqlite3.Connection, wait_s: float) -> None:
    """Switch a database to WAL mode, retrying while it is locked, since SQLite does not wait here."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
