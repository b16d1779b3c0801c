"""The `langgraph` adapter, with the real LangGraph and LangMem and a scripted model."""

import json
import re

import pytest

from membench import Query
from membench.errors import CallFailed, InputError
from tests.support.adapters import Record, needs, opened, session
from tests.support.conformance import assert_conforms
from tests.support.engine import MODEL, card_of, run_here
from tests.support.mappings import HISTORY, assert_forgets_and_deletes, example, held, written
from tests.support.model_server import plausible_reply

pytestmark = [pytest.mark.slow, needs("langmem"), pytest.mark.usefixtures("extracting")]
STORE = "langgraph:embeddings=endpoint"
LANGMEM = f"{STORE},extract=true"
STORES = """
from contextlib import asynccontextmanager
from langgraph.store.memory import InMemoryStore

unindexed = InMemoryStore()

class Forgetful(InMemoryStore):
    def put(self, *arguments, **keywords):
        raise OSError("The disk is full.")

@asynccontextmanager
async def connected(index, folder):
    yield InMemoryStore(index=index)
    (folder / "closed").touch()

def wrong():
    return {}
"""


@pytest.fixture
def extracting(model_server):
    def reply(call):
        """Each message becomes a memory."""
        if not call.body.get("tools"):
            return plausible_reply(call)
        said = re.search(r"<session_\w*[^>]*>(.*)</session", call.prompt, re.DOTALL)[1]
        lines = re.findall(r"^(?:\[[^\]]*\] )?[^=:\n]+: .+$", said, re.MULTILINE)
        functions = [{"name": "Memory", "arguments": json.dumps({"content": line})} for line in lines]
        calls = [
            {"id": f"call-{at}", "type": "function", "function": one} for at, one in enumerate(functions)
        ]
        return {"content": None, "tool_calls": calls} if calls else "Nothing."

    model_server.reply = reply
    written("stores.py", STORES)


def test_the_store_in_the_docs_conforms():
    written("my_store.py", example("my_store.py"))
    assert assert_conforms("langgraph:store=my_store.py:make_store,embeddings=endpoint") == []


def test_langmem_conforms():
    assert assert_conforms(LANGMEM, model=MODEL) == []


@pytest.mark.parametrize("spec", [STORE, LANGMEM])
def test_forgets_and_deletes_in_one_store(spec, tmp_path):
    assert_forgets_and_deletes(spec, reopens=False, shared=tmp_path, model=MODEL)


def test_a_shared_store_outlives_its_first_user(tmp_path):
    first = opened(STORE, shared=tmp_path)
    store = first.__enter__()._store
    with opened(STORE, shared=tmp_path) as second:
        first.__exit__(None, None, None)
        second.load_sessions(HISTORY)
        assert second._store is store
        assert held(second) == {"Quill", "Tock", "Wavecrest"}


def test_langmems_calls_are_metered_and_never_traced(model_server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", f"{model_server.url}/traces")
    card = card_of(run_here(f"{LANGMEM},model={MODEL}", max_cases=1, limit=2))
    [system] = [system for system in card.systems if system.name == "langmem"]
    assert any(call.body.get("tools") for call in model_server.chats)
    assert system.counts.error == 0
    assert system.cost_usd > 0
    assert "langmem 0." in system.sdk_version
    assert not [call for call in model_server.calls if "traces" in call.path]


def test_repeated_turns_are_all_stored_and_listed():
    with opened(STORE) as memory:
        memory.load_sessions([session(1, None, *["Ines: Yes."] * 3, *(f"Ines: {n}" for n in range(120)))])
        assert len(memory.list_memories()) == 123


def test_an_async_context_manager_is_entered_and_left(tmp_path):
    with opened(f"{STORE},store=stores.py:connected", shared=tmp_path) as memory:
        memory.load_sessions(HISTORY)
        assert memory.search(Query("kayak", 1))[0].source_ids == ("t2-0",)
    assert (tmp_path / "closed").exists()


def test_a_store_without_an_index_is_warned_of():
    record = Record()
    with opened("langgraph:store=stores.py:unindexed", record=record) as memory:
        memory.load_sessions(HISTORY)
        memory.search(Query("kayak"))
    assert "ignores the question" in record.warnings[0]


def test_a_write_that_langmem_ignores_is_an_error():
    spec = f"{LANGMEM},store=stores.py:Forgetful"
    with opened(spec, model=MODEL) as memory, pytest.raises(CallFailed, match="did not keep a memory"):
        memory.load_sessions(HISTORY)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("store=stores.py:wrong", "BaseStore, not dict"),
        ("store=stores.py:conected", "Did you mean connected"),
        ("store=stores.py:connected", "set the option embeddings"),
        ("store=stores.py:unindexed,embeddings=endpoint", "with the keyword index"),
        ("store=postgres", "FILE.py:NAME"),
        ("model=gpt-4o", "only with extract=true"),
    ],
)
def test_a_bad_option_is_named(options, complaint):
    with pytest.raises(InputError, match=complaint), opened(f"langgraph:{options}"):
        pass
