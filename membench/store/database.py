"""Opens the SQLite database: in WAL mode, migrated, and with failures that explain themselves."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, SQLModel

from membench.errors import StoreError
from membench.files import PRIVATE_FILE
from membench.models.cache.storage import enter_wal_mode
from membench.store.tables import TABLES

# Kept beside the migrations so that opening a current database need not import Alembic.
SCHEMA_HEAD = "0003"
MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_S = 60


class Database:
    """One `membench.db`. Safe to share between threads; several processes may open it at once."""

    def __init__(self, path: Path, *, scratch: bool = False) -> None:
        """A `scratch` database is quicker to fill, and is of no use after any failure."""
        self.path, self._scratch = path, scratch
        self.home = path.parent
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_S, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure_scratch if scratch else _configure)
        event.listen(self._engine, "begin", _begin)
        with self._explained():
            self.home.mkdir(parents=True, exist_ok=True)
            if self._version() != SCHEMA_HEAD:
                with FileLock(f"{path}.lock"):
                    self._bring_up_to_date()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a consistent snapshot for reading. The rows that it returns stay usable afterwards."""
        with self._explained(), Session(self._engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction. It takes the write lock at once, since a later upgrade would not wait."""
        engine = self._engine.execution_options(begin="BEGIN IMMEDIATE")
        with self._explained(), Session(engine, expire_on_commit=False) as session, session.begin():
            yield session

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run SQL and return plain tuples, for scans too large for the ORM. JSON comes as text."""
        with self._explained(), closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def close(self) -> None:
        self._engine.dispose()

    def _version(self) -> str | None:
        if not self.path.exists():
            return None
        tables = {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not tables:
            return None
        if not {"alembic_version", "run"} <= tables:
            raise StoreError(f"{self.path} is not a membench database. Set MEMBENCH_HOME to another folder.")
        return str(self.rows("SELECT max(version_num) FROM alembic_version")[0][0])

    def _bring_up_to_date(self) -> None:
        version = self._version()
        if version is None:
            self._create()
        elif version != SCHEMA_HEAD:
            self._migrate(version)

    def _create(self) -> None:
        """Create the current tables and stamp their version, which needs no slow import of Alembic."""
        self.path.touch(PRIVATE_FILE)
        if not self._scratch:
            self._switch_to_wal()
        with self.write() as session:
            connection = session.connection()
            SQLModel.metadata.create_all(connection, TABLES)
            connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
            connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (SCHEMA_HEAD,))

    def _migrate(self, version: str) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        if version not in {step.revision for step in ScriptDirectory.from_config(config).walk_revisions()}:
            raise StoreError(
                f"{self.path} was written by a newer membench (schema {version}), and was left as it is. "
                "Upgrade membench, or set MEMBENCH_HOME to another folder."
            )
        self._back_up(version)
        self._switch_to_wal()
        with self._engine.connect().execution_options(begin="BEGIN IMMEDIATE") as connection:
            # A migration that rebuilds a table drops the old one, which must not cascade.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
            with connection.begin():
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        self._engine.dispose()

    def _switch_to_wal(self) -> None:
        with closing(sqlite3.connect(self.path, _LOCK_WAIT_S)) as connection:
            enter_wal_mode(connection, _LOCK_WAIT_S)

    def _back_up(self, version: str) -> None:
        copy = self.path.with_name(f"{self.path.name}.schema-{version}.backup")
        copy.touch(PRIVATE_FILE)
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise StoreError(self._explain(error.orig or error)) from error
        except (sqlite3.Error, OSError) as error:
            raise StoreError(self._explain(error)) from error

    def _explain(self, error: BaseException) -> str:
        cause = str(error)
        if "full" in cause or "No space" in cause:
            return (
                f"The disk that holds {self.path} is full. Nothing committed is lost: free space and resume."
            )
        if "not a database" in cause or "malformed" in cause:
            return (
                f"{self.path} is damaged ({cause}), and was left as it is. "
                "Restore a backup, move it aside, or set MEMBENCH_HOME to another folder."
            )
        return f"Cannot use the database {self.path}: {cause}. Check its folder's space and permissions."


@lru_cache(maxsize=8)
def open_database(path: Path) -> Database:
    """The process's shared handle on a database."""
    return Database(path)


def read_only(path: Path) -> closing[sqlite3.Connection]:
    """Connect to a database without creating or migrating it, as an estimate must."""
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")


def _configure_scratch(connection: sqlite3.Connection, _record: object) -> None:
    for setting in ("page_size = 65536", "journal_mode = MEMORY", "synchronous = OFF", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {setting}")


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))
