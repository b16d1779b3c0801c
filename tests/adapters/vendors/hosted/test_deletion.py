"""Memory services forget and delete through their own calls, and are asked again afterwards."""

import pytest

from membench import Query
from membench.errors import CallFailed
from tests.support.adapters import opened
from tests.support.deletion import HISTORY, assert_removes_only_what_is_asked, held
from tests.support.model_server import Raw
from tests.support.vendors import STAND_INS

pytestmark = pytest.mark.slow
every = pytest.mark.parametrize("name", STAND_INS)


@pytest.fixture(autouse=True)
def prompt_index(server):
    server.index_lag, server.polls_needed = 0, 1


@pytest.mark.parametrize(
    ("name", "options"), [*((name, "") for name in STAND_INS), ("zep", ":graph=standalone,scope=auto")]
)
def test_only_what_is_asked_is_removed(name, options, server, tmp_path):
    assert_removes_only_what_is_asked(name + options, tmp_path)
    assert server.names() == set()


@every
def test_a_delete_that_the_server_ignores_is_seen(name, server):
    with opened(name) as memory:
        memory.load_sessions(HISTORY)
        server.fault = lambda request: Raw(body={"success": True}) if request.method == "DELETE" else None
        memory.delete()
        assert len(held(memory)) == 3


@pytest.mark.parametrize("name", ["letta"])
@pytest.mark.parametrize("mode", ["search", "agent"])
def test_an_archive_that_outlives_its_agent_is_seen(name, mode, server):
    with opened(f"letta:mode={mode}", model="gpt-4o-mini") as letta:
        letta.load_sessions(HISTORY)
        server.fault = lambda one: Raw(body={}) if one.method == "DELETE" and "archives" in one.path else None
        letta.delete()
        assert not server.agents
        ask = letta.search if mode == "search" else letta.answer_query
        assert "Wavecrest" in str(ask(Query("kayak", 1)))


@every
def test_a_memory_that_vanishes_undeleted_is_an_error(name, server):
    with opened(name, keep=True) as memory:
        memory.load_sessions(HISTORY)
        server.fault = lambda request: Raw(404, {"detail": "Not found"})
        with pytest.raises(CallFailed):
            memory.search(Query("kayak"))


@pytest.mark.parametrize("name", ["supermemory"])
def test_a_document_that_supermemory_kept_is_an_error(name, server):
    with opened(name) as memory:
        memory.load_sessions(HISTORY)
        refusal = Raw(body={"count": 0, "errors": [{"id": "1", "error": "Still processing"}]})
        server.fault = lambda request: refusal if request.path.endswith("/document") else None
        with pytest.raises(CallFailed, match="Still processing"):
            memory.forget(["s1"])
