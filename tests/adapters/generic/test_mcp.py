"""The `mcp` adapter, against a server on the official SDK and, on request, the reference memory server."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from membench import Query
from membench.errors import CallFailed, InputError
from tests.support.adapters import Record, opened, system_of
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, run_here
from tests.support.mappings import HISTORY, assert_forgets_and_deletes, example, held, written

mcp_server = pytest.importorskip("tests.support.mcp_server")
pytestmark = pytest.mark.slow
TOKEN = "notes-0123456789"
COMMAND = f"command = {json.dumps([sys.executable, mcp_server.__file__])}\n"
ON_DISK = 'env = { NOTES_FILE = "{store}/notes.json" }\n'


def config(head="", old="", new=""):
    return written("tools.toml", head + example("tools.toml").replace(old, new))


def without_users(head):
    return f"mcp:config={config(head, 'user = ' + json.dumps('{namespace}'), 'user = ' + json.dumps(''))}"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", TOKEN)


@pytest.fixture
def faults():
    return []


@pytest.fixture
def url(faults):
    def refusal(headers):
        if headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
            return 401
        return faults.pop() if faults and b"content-length" in headers else None

    with mcp_server.serving_notes(refusal) as url:
        yield url


def servers():
    running = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # It ended meanwhile, or is a zombie.
            if mcp_server.__file__ in child.cmdline():
                running.append(child)
    return running


def test_conforms_over_http(url):
    assert assert_conforms(f"mcp:config={config()},url={url}") == []
    assert_forgets_and_deletes(f"mcp:config={config()},url={url}")


def test_conforms_over_stdio_with_a_server_for_each_case():
    spec = without_users(COMMAND)
    assert not system_of(spec).traits.reopenable
    assert assert_conforms(spec) == []
    assert servers() == []


def test_an_audits_users_share_one_server(tmp_path):
    spec = f"mcp:config={config(COMMAND + ON_DISK)}"
    assert system_of(spec).traits.shares_store
    with opened(spec, shared=tmp_path), opened(spec, shared=tmp_path):
        assert len(servers()) == 1
        assert_forgets_and_deletes(spec, shared=tmp_path)
    assert servers() == []


def test_a_crash_is_an_error_and_a_server_with_files_is_started_again():
    with opened(without_users(COMMAND + ON_DISK)) as memory:
        memory.load_sessions(HISTORY)
        with pytest.raises(CallFailed, match=r"recall .*The index is locked"):
            memory.search(Query("refuse"))
        with pytest.raises(CallFailed, match=r"It printed: .*Out of memory, with the key \*\*\*"):
            memory.search(Query("crash"))
        assert held(memory) == {"Quill", "Tock", "Wavecrest"}


def test_a_server_without_files_does_not_come_back_empty():
    with opened(without_users(COMMAND), keep=True) as memory:
        for question, complaint in (("crash", "hung up"), ("parrot", "kept its memories nowhere else")):
            with pytest.raises(CallFailed, match=complaint):
                memory.search(Query(question))


@pytest.mark.parametrize("status", [404, 429, 503])
def test_a_search_outlasts_a_fault_over_http(url, faults, status):
    with opened(f"mcp:config={config()},url={url}") as memory:
        memory.load_sessions(HISTORY)
        faults.append(status)
        assert held(memory) == {"Quill", "Tock", "Wavecrest"}
        assert faults == []


def test_the_preflight_names_what_does_not_fit(url, monkeypatch):
    for old, new, complaint in (
        ('"recall"', '"recal"', "no tool recal, which search calls. Did you mean recall?"),
        ("limit =", "top =", "recall needs limit in search.arguments"),
        ("Bearer", "Token", "401"),
    ):
        with pytest.raises(InputError, match=complaint):
            run_here(f"mcp:config={config('', old, new)},url={url}", limit=1)


def test_cases_cannot_share_a_server_that_has_no_users():
    with pytest.raises(InputError, match="starts a server for each case"):
        system_of(without_users("") + ",url=http://127.0.0.1:1/mcp")


def test_the_reference_memory_server(monkeypatch):
    if not (program := os.environ.get("MEMBENCH_TEST_MCP_MEMORY")):
        pytest.skip("Set MEMBENCH_TEST_MCP_MEMORY to the mcp-server-memory program from npm.")
    monkeypatch.setenv("PATH", f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}")
    spec = f"mcp:config={written('graph.toml', example('graph.toml'))}"
    assert assert_conforms(spec) == []
    assert_forgets_and_deletes(spec)
    [system] = [system for system in card_of(run_here(spec)).systems if system.name == "graph"]
    assert (system.counts.error, system.leaks) == (0, 0)
    assert system.metrics["recall_at_k"].value > 0.5


def test_a_search_by_word_is_disclosed_and_ranks_rare_words_first(url):
    spec, record = f"mcp:config={config('', '{query}', '{word}')},url={url}", Record()
    assert "word by word" in system_of(spec).traits.labels[0]
    with opened(spec, record=record) as memory:
        memory.load_sessions(HISTORY)
        assert [hit.source_ids for hit in memory.search(Query("Is my kayak red?", 3))][:1] == [("t2-0",)]
