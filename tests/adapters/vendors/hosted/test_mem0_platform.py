import pytest

from membench import Query
from membench.errors import CallFailed
from tests.support.adapters import opened, session
from tests.support.model_server import Raw

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ["mem0-platform"])]
HISTORY = [session(1, "2023-05-08T13:56:00", "Ines: My parrot is Quill.", "Omar: I repair clocks.")]


def test_each_add_is_dated_and_awaited_before_the_next(server):
    with opened("mem0-platform:batch_turns=1") as memory:
        memory.load_sessions(HISTORY)
        assert "".join(request.method[0] for request in server.requests[1:7]) == "PGGPGG"
        assert list(memory.search(Query("clocks", 1, "2023-05-09"))[0].source_ids) == ["t1-1"]
    assert [request.body["timestamp"] for request in server.sent("POST", "/add/")] == [1683554160] * 2
    assert server.sent("POST", "/search/")[-1].body["reference_date"] == 1683590400


def test_delete_waits_for_an_event_that_would_bring_the_user_back(server):
    with opened("mem0-platform") as memory:
        server.fault = lambda request: Raw(400) if "/event/" in request.path else None
        with pytest.raises(CallFailed):
            memory.load_sessions(HISTORY)
        server.fault = lambda request: None
    for job in server.jobs.values():
        job.finish()
    assert server.names() == set()


def test_deletion_is_awaited_and_its_failure_is_an_error(server):
    with opened("mem0-platform") as memory:
        memory.load_sessions(HISTORY)
        server.jobs_fail = True
        with pytest.raises(CallFailed, match=r"deletion .* failed"):
            memory.delete()
        server.jobs_fail, server.polls_needed = False, 4
        memory.delete()
        assert server.names() == set()


def test_a_superseded_memory_says_so_and_a_merged_one_is_listed_and_forgotten(server):
    with opened("mem0-platform") as memory:
        memory.load_sessions([*HISTORY, session(2, "2023-06-01", "Ines: My parrot is now Ink.")])
        [(old, duplicate, new)] = server.users.values()
        old["replaced_by"], duplicate["merged"] = new["id"], True
        assert len(memory.list_memories()) == 3
        assert [hit.text for hit in memory.search(Query("parrot"))] == [
            "Ines: My parrot is Quill. (superseded)",
            "Ines: My parrot is now Ink.",
        ]
        memory.forget(["s1"])
        assert list(server.users.values()) == [[new]]
