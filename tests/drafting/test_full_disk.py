"""A draft whose disk fills. SQLite and the system refuse real writes, and no privileges are needed."""

import tempfile
from pathlib import Path

import pytest

from membench.errors import BudgetReached, InputError, MembenchError
from membench.models.cache.storage import SqliteCache
from membench.store.jobs import list_jobs
from tests.support.cli import membench
from tests.support.drafts import draft_here, write_logs, writing_reply
from tests.support.engine import MODEL
from tests.support.model_server import completion

resource = pytest.importorskip("resource")
FIELDS = {"model": MODEL, "questions": 12, "prices": {MODEL: (1, 1)}, "budget": 0.02}


@pytest.fixture
def server(model_server):
    model_server.reply = writing_reply
    write_logs(3, 6)
    return model_server


def paid_twice(server):
    return len(server.chats) - len({call.prompt for call in server.chats})


def served_usd(server):
    return sum(completion(call, writing_reply(call))["usage"]["total_tokens"] for call in server.chats) / 1e6


def stopped_draft(cause):
    with pytest.raises(MembenchError, match=cause) as stop:
        draft_here(**FIELDS)
    assert not isinstance(stop.value, InputError)  # Its exit status would say that nothing was spent.


@pytest.mark.slow
def test_a_full_home_stops_the_spending_and_keeps_the_replies_in_flight(server, db, monkeypatch):
    reserves, temporary_file = [], tempfile.TemporaryFile

    def noted(**options):
        reserves.append(temporary_file(**options))
        return reserves[-1]

    def execute(cache, *arguments, run=SqliteCache.execute):
        """The cache cannot grow past a few pages for as long as the reserve takes up room."""
        run(cache, f"PRAGMA max_page_count = {10_000 if reserves[-1].closed else 3}")
        return run(cache, *arguments)

    with monkeypatch.context() as full:
        full.setattr(tempfile, "TemporaryFile", noted)
        full.setattr(SqliteCache, "execute", execute)
        stopped_draft("disk is full")
    before = len(server.chats)
    with pytest.raises(BudgetReached):  # The cap counts what the stopped attempt spent.
        draft_here(**FIELDS | {"budget": (cap := served_usd(server))})
    assert served_usd(server) == cap
    resumed = draft_here(**FIELDS)
    assert before > 0 and resumed.calls > 0
    assert paid_twice(server) == 0
    [job] = list_jobs(db)
    assert job.spent_usd == pytest.approx(served_usd(server))


@pytest.mark.slow
def test_a_home_with_no_room_for_replies_costs_nothing(server, db):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    flags = ["--logs", "logs.jsonl", "--output", "d.jsonl", "--model", MODEL]
    assert "so no call is sent" in membench("draft", *flags, expect=1, preexec_fn=limit).stderr
    assert not server.chats


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Needs a device that is always full.")
@pytest.mark.slow
def test_a_full_output_folder_loses_no_reply_and_no_spending(server, db, monkeypatch):
    temporary_file = tempfile.TemporaryFile

    def full_here(dir):
        return Path("/dev/full").open("wb") if dir == Path() else temporary_file(dir=dir)

    with monkeypatch.context() as full:
        full.setattr(tempfile, "TemporaryFile", full_here)
        for _ in range(2):
            stopped_draft("Cannot write draft.jsonl: No space left")
    assert draft_here(**FIELDS).calls == paid_twice(server) == 0
    [job] = list_jobs(db)
    assert 0 < served_usd(server) == pytest.approx(job.spent_usd)
