import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel, create_engine

from membench.errors import StoreError
from membench.store import database
from membench.store.database import Database
from membench.store.runs import list_runs
from tests.support.engine import card_of, outcomes, resume_here, run_here
from tests.support.runs import store_run

NEXT_MIGRATION = """
from alembic import op
revision, down_revision = "9999", "{head}"
def upgrade():
    with op.batch_alter_table("run", recreate="always"):
        pass
    {more}
"""


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    def add(more="pass"):
        folder = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
        text = NEXT_MIGRATION.format(head=database.SCHEMA_HEAD, more=more)
        (folder / "versions" / "9999.py").write_text(text, encoding="utf-8")
        monkeypatch.setattr(database, "MIGRATIONS", folder)
        monkeypatch.setattr(database, "SCHEMA_HEAD", "9999")

    return add


def test_there_is_one_migration_head_and_it_builds_the_tables_of_the_code(db):
    assert ScriptDirectory(str(database.MIGRATIONS)).get_heads() == [database.SCHEMA_HEAD]
    config = Config()
    config.set_main_option("script_location", str(database.MIGRATIONS))
    with create_engine("sqlite://").begin() as migrated, db.read() as new:
        config.attributes["connection"] = migrated
        command.upgrade(config, "head")
        for context in map(MigrationContext.configure, (migrated, new.connection())):
            assert compare_metadata(context, SQLModel.metadata) == []
            assert context.get_current_revision() == database.SCHEMA_HEAD
    assert db.rows("PRAGMA journal_mode") == [("wal",)]


def test_a_migration_backs_up_first_and_a_rebuilt_table_takes_no_rows_with_it(db, add_migration):
    store_run(db)
    backup = db.path.with_name(f"membench.db.schema-{database.SCHEMA_HEAD}.backup")
    add_migration()
    with closing(Database(db.path)) as migrated:
        assert migrated.rows("SELECT version_num FROM alembic_version") == [("9999",)]
        assert migrated.rows("SELECT count(*) FROM result") == [(80,)]
    assert execute(backup, "SELECT count(*) FROM result") == [(80,)]


def test_a_failed_migration_changes_nothing(db, add_migration):
    store_run(db)
    version = db.rows("SELECT version_num FROM alembic_version")
    add_migration('op.execute("DELETE FROM result"); op.execute("NONSENSE")')
    with pytest.raises(StoreError, match="NONSENSE"):
        Database(db.path)
    assert db.rows("SELECT version_num FROM alembic_version") == version
    assert db.rows("SELECT count(*) FROM result") == [(80,)]


def overwrite(path):
    path.write_bytes(b"Not a database at all. " * 200)


def truncate(path):
    path.write_bytes(path.read_bytes()[:10_000])


def from_the_future(path):
    execute(path, "UPDATE alembic_version SET version_num = '9999'")


def somebody_elses(path):
    path.unlink()
    execute(path, "CREATE TABLE recipes (name TEXT)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (overwrite, "is damaged"),
        (truncate, "is damaged"),
        (from_the_future, "newer membench"),
        (somebody_elses, "not a membench database"),
    ],
)
def test_a_database_that_cannot_be_used_is_named_and_left_as_it_is(db, spoil, message):
    store_run(db)
    db.close()
    spoil(db.path)
    before = db.path.read_bytes()
    with pytest.raises(StoreError, match=message):
        list_runs(Database(db.path))
    assert db.path.read_bytes() == before


@pytest.mark.slow
def test_a_full_disk_stops_the_run_with_its_cause_and_a_resume_finishes_it(db, monkeypatch):
    """SQLite's page limit stands in for the disk: it raises the same error."""
    pages = db.rows("PRAGMA page_count")[0][0] + 40
    configure = database._configure

    def cramped(connection, record):
        configure(connection, record)
        connection.execute(f"PRAGMA max_page_count = {pages}")

    with monkeypatch.context() as patch:
        patch.setattr(database, "_configure", cramped)
        run = run_here("bm25", "full-context")
    assert run.state == "failed"
    assert "is full" in run.stop_reason
    assert db.rows("PRAGMA integrity_check") == [("ok",)]
    assert any(row.outcome == "pending" for row in card_of(run).questions)
    database.open_database.cache_clear()
    assert outcomes(resume_here(run)) == outcomes(run_here("bm25", "full-context"))
