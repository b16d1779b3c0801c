import pytest

from membench import Query
from membench.errors import CallFailed
from tests.support.adapters import Record, opened, session
from tests.support.conformance import assert_conforms

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ["zep"])]
HISTORY = [session(1, "2023-05-08T13:56:00", *(f"{('Ines', 'Omar')[n % 2]}: Note {n}." for n in range(70)))]


@pytest.mark.parametrize("spec", ["zep:scope=facts,reranker=rrf", "zep:scope=auto", "zep:graph=standalone"])
def test_other_scopes_conform(server, spec):
    assert_conforms(spec)


def test_messages_carry_speaker_time_and_turn(server):
    with opened("zep") as memory:
        memory.load_sessions(HISTORY)
    item = server.sent("POST", "/items")[0].body["items"][1]
    assert (item["name"], item["content"], item["metadata"]) == ("Omar", "Note 1.", {"turn": "t1-1"})
    assert item["reference_time"] == "2023-05-08T13:56:00+00:00"
    assert server.sent("POST", "/users")[0].body["first_name"] == "Ines"


@pytest.mark.parametrize(
    ("scope", "kinds"), [("mixed", "ffffffee"), ("facts", "ffffffff"), ("auto", "fefeffff")]
)
def test_a_scope_fills_k_and_entities_earn_no_recall(server, scope, kinds):
    with opened(f"zep:scope={scope}") as memory:
        memory.load_sessions(HISTORY)
        hits = memory.search(Query("Note 7", 8))
    assert "".join("f" if hit.source_ids else "e" for hit in hits) == kinds


def test_a_large_k_pages_and_a_cut_question_is_disclosed(server):
    record = Record()
    with opened("zep:scope=facts", record=record) as memory:
        memory.load_sessions(HISTORY)
        hits = memory.search(Query("Note " * 100, 60))
    assert len({hit.source_ids for hit in hits}) == len(hits) == 60
    assert "first 400 characters" in record.warnings[-1]


def test_a_superseded_fact_says_so_and_keeps_its_source_when_reopened(server):
    record = Record()
    with opened("zep", record=record, keep=True) as memory:
        memory.load_sessions(HISTORY)
    server.users[record.state["user"]]["edges"][7]["invalid_at"] = "2023-06-01T00:00:00Z"
    with opened("zep", record=record, reopened=True) as memory:
        [hit] = memory.search(Query("Note 7", 1))
    assert (hit.text, hit.source_ids) == (
        "Omar: Note 7. (no longer true from 2023-06-01T00:00:00Z)",
        ("t1-7",),
    )


def test_without_the_batch_api_messages_go_to_threads(server):
    server.has_batch_api = False
    with opened("zep") as memory:
        memory.load_sessions(HISTORY)
        assert [hit.source_ids for hit in memory.list_memories()] == [(f"t1-{n}",) for n in range(70)]
    assert len(server.sent("POST", "/messages")) == 3


@pytest.mark.parametrize("has_batch_api", [True, False])
def test_a_partial_graph_is_an_error(server, has_batch_api):
    server.has_batch_api, server.jobs_fail, server.failure = has_batch_api, True, "partial"
    with opened("zep", keep=True) as memory, pytest.raises(CallFailed, match="partial"):
        memory.load_sessions(HISTORY)


def test_a_partial_batch_says_how_much_was_lost_and_why(server):
    server.jobs_fail, server.failure = True, "partial"
    with opened("zep", keep=True) as memory, pytest.raises(CallFailed) as caught:
        memory.load_sessions(HISTORY)
    assert "1 of 70 messages were not ingested: Blocked by the content policy (1). Zep bills" in str(
        caught.value
    )


@pytest.mark.parametrize(
    ("spec", "slept", "warned"),
    [("zep", 0, True), ("zep:scope=facts", 0, False), ("zep:summary_minutes=15", 900, False)],
)
def test_summaries_are_waited_for_or_disclosed_as_early(server, monkeypatch, spec, slept, warned):
    record, sleeps = Record(), []
    with opened(spec, record=record) as memory:
        monkeypatch.setattr(memory._context.models, "sleep", sleeps.append)
        memory.load_sessions(HISTORY)
    assert round(max(sleeps)) == slept
    assert any("every 15 minutes" in each for each in record.warnings) == warned
