import os
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

from membench.drafting.job import start_draft
from membench.drafting.workspace import Workspace
from membench.engine.run.cleanup import delete_job
from membench.engine.run.erasing import erase_draft
from membench.engine.run.uploads import remove_unused_uploads, store_upload
from membench.errors import InputError
from membench.files import prepare_home
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.store.jobs import list_jobs
from membench.store.runs import list_runs
from tests.support.cli import membench, membench_here
from tests.support.drafts import draft_here, write_logs, writing_reply
from tests.support.pages import click, open_app
from tests.support.runs import store_run

WRITING = {"model": "gpt-4o", "questions": 2}


@pytest.fixture
def server(model_server):
    model_server.reply = writing_reply
    return model_server


def logs_with(marker):
    """The marker is in every crate's name, so in questions and replies too, and in each person's id."""
    text = write_logs(people=1, sessions=2).read_text(encoding="utf-8")
    return text.replace("crate p", f"crate {marker}p").replace('"u0"', f'"{marker}@example.com"').encode()


def drafted_in_dashboard(home, marker, **choices):
    workspace = Workspace.new(home)
    workspace.change(logs=str(store_upload(home, "logs.jsonl", logs_with(marker))), **choices)
    return workspace, start_draft(workspace.spec(), load_settings()).result().path


def holding(marker, *folders):
    """The names of the files with the marker in their bytes."""
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    # In another process, since closing a database's file would drop this one's locks on it.
    search = "import sys\nfor f in sys.argv[2:]: sys.argv[1].encode() in open(f, 'rb').read() and print(f)"
    found = subprocess.check_output([sys.executable, "-c", search, marker, *files], text=True)
    return {Path(line).relative_to(folders[0].parent).as_posix() for line in found.splitlines() if line}


def unpacked(path):
    """Everything that the database holds compressed."""
    texts = []
    with closing(sqlite3.connect(path)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for value in (value for row in connection.execute(f"SELECT * FROM {table}") for value in row):
                with suppress(TypeError, zlib.error):
                    texts.append(zlib.decompress(value))
    return b"".join(texts).decode()


def vectors(home):
    with closing(sqlite3.connect(home / "vectors.db")) as connection:
        return set(connection.execute("SELECT key FROM vectors"))


def delete(job_id):
    delete_job(JobContext(), load_settings(), job_id)


@pytest.mark.slow
def test_a_deleted_bake_off_leaves_no_byte_and_another_stays_whole(server, db, home, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))

    def bake_off(marker, command):
        _, data = drafted_in_dashboard(home, marker, with_model=True, **WRITING)
        systems = ("--adapter", "bm25", "--adapter", "dense:embeddings=endpoint")
        command("run", "--benchmark", "custom", "--data", data, *systems, "--judge-model", "gpt-4o", "--keep")
        return data

    bake_off("ibex", membench_here)
    theirs, their_vectors = holding("ibex", home, temporary), vectors(home)
    data = bake_off("quokka", membench)
    membench("report-card", "--benchmark", "custom", "--data", data, "--judge-model", "gpt-4o", expect=None)
    assert [job.kind for job in list_jobs(db)] == ["report card", "run", "draft", "run", "draft"]
    with (
        closing(sqlite3.connect(db.path)) as source,
        closing(sqlite3.connect(f"{db.path}.schema-0002.backup")) as copy,
    ):
        source.backup(copy)
    places = {name.split("/")[1].removesuffix("-wal") for name in holding("quokka", home, temporary)}
    assert places >= {
        "uploads",
        "drafts",
        "prepared",
        "cache.db",
        "membench.db",
        "membench.db.schema-0002.backup",
    }
    assert "quokka" in unpacked(db.path)

    membench("cleanup", "latest", "--delete")
    assert holding("quokka", home, temporary) == set()
    for path in home.glob("membench.db*backup"), [db.path]:
        assert "quokka" not in (texts := unpacked(*path)) and "ibex" in texts
    assert vectors(home) == their_vectors
    assert holding("ibex", home, temporary) >= {name.removesuffix("-wal") for name in theirs}
    assert [job.kind for job in list_jobs(db)] == ["run", "draft"]
    assert "bm25" in membench_here("show", "latest").stdout


@pytest.mark.slow
def test_a_draft_and_its_upload_stay_until_the_last_run_goes(db, home):
    workspace, data = drafted_in_dashboard(home, "quokka", plant=2)
    first, second = (store_run(db, questions=2, spec={"data": str(data)}) for _ in range(2))
    assert remove_unused_uploads(db) == 0
    with pytest.raises(InputError, match="A run uses"):
        erase_draft(db, workspace.folder)
    delete(first.id)
    assert data.exists() and Path(workspace.choices().logs).exists()
    delete(second.id)
    assert not list_jobs(db) and not holding("quokka", home)


@pytest.mark.slow
@pytest.mark.parametrize("by_a_run", [True, False])
def test_a_draft_made_in_a_terminal_is_erased_but_not_the_users_files(by_a_run, server, db, home):
    Path("mine.jsonl").write_bytes(logs_with("quokka"))
    data = draft_here("mine.jsonl", **WRITING).path.resolve()
    assert holding("quokka", home)
    delete(store_run(db, questions=2, spec={"data": str(data)}).id if by_a_run else list_jobs(db)[0].id)
    assert not list_jobs(db) and not list_runs(db) and not holding("quokka", home)
    assert data.exists() and Path("mine.jsonl").exists()


@pytest.mark.slow
def test_an_ended_draft_is_deleted_on_the_runs_page(db, home):
    drafted_in_dashboard(home, "quokka", plant=2)
    click(open_app("Runs"), "Delete for good")
    assert not list_jobs(db) and not holding("quokka", home)


def test_what_a_killed_process_left_goes_at_the_next_start_but_not_before(home):
    code = (
        "import pathlib, sys, tempfile; from membench.files import scratch_in\n"
        "with scratch_in(pathlib.Path(sys.argv[1])): print(tempfile.mkstemp()[1], flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, home], **pipes) as process:
        left = Path(process.stdout.readline().strip())
        prepare_home.__wrapped__(home)
        assert left.exists() and left.is_relative_to(home)
        process.kill()
    load_settings()
    assert not list((home / "tmp").iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_an_existing_home_is_closed_to_other_accounts(db, home):
    (home / "drafts").mkdir()
    for path in (paths := [home, home / "drafts", db.path]):
        path.chmod(0o755)
    load_settings()
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]
