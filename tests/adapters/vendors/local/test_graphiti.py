import json

import pytest

from membench.errors import CallFailed, KeyRejected
from membench.records import Hit, Query
from tests.support.adapters import Record, opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.extraction import extracting_reply
from tests.support.model_server import Raw

pytestmark = pytest.mark.slow
pytest.importorskip("kuzu")

MODEL = "gpt-4o-mini"
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ada: I got a beagle.", "Ben: My kayak is red."),
    session(2, "2023-06-01T09:00:00", "Ada: I moved to Lisbon."),
]
UNREADABLE = [
    "```python\ndef extract(message):\n    types = {",
    '{"extracted_entities": [{"na',
    "",
    "[]",
    '"text"',
    "null",
    '{"entities": []}',
]


def test_conforms(server):
    assert_conforms("graphiti", model=MODEL)


def test_a_fact_names_its_turn_and_validity_and_every_call_is_metered(server):
    record = Record()
    with opened("graphiti", model=MODEL, record=record) as graphiti:
        graphiti.load_sessions(HISTORY)
        assert [hit.source_ids for hit in graphiti.list_memories()] == [("t1-0",), ("t1-1",), ("t2-0",)]
        assert graphiti.search(Query("My kayak", 1)) == [
            Hit("Ben: My kayak is red. (valid from 2023-05-08)", ("t1-1",), date="2023-05-08T13:56:00")
        ]
        assert graphiti.search(Query(" ")) == []
    assert not record.warnings
    assert sum(usage.calls for usage in record.usage) == len(server.calls)
    assert not any("t1-0" in call.prompt for call in server.chats)
    assert system_of("graphiti").estimate(HISTORY, MODEL)[0].calls >= len(server.chats)


def test_unreadable_replies_lose_only_their_episode_and_are_reported(server):
    record = Record()
    with opened("graphiti", model=MODEL, record=record) as graphiti:
        graphiti.load_sessions(HISTORY[:1])
        for bad in UNREADABLE:
            server.reply = lambda call, bad=bad: bad
            record.warnings.clear()
            graphiti.load_sessions(HISTORY[1:])
            assert "lost 1 of 1 episodes" in record.warnings[0], bad
        assert len(graphiti.list_memories()) == 2


def test_a_model_that_is_never_readable_is_not_paid_for_long(server):
    server.reply = lambda call: "Sorry."
    with opened("graphiti", model=MODEL) as graphiti, pytest.raises(CallFailed, match="3 times running"):
        graphiti.load_sessions([session(1, None, *["Ada: I got a beagle."] * 50)])
    assert len(server.chats) == 12


def test_an_empty_graph_is_reported(server):
    def no_edges(call):
        return json.dumps(json.loads(extracting_reply(call)) | {"edges": []})

    server.reply, record = no_edges, Record()
    with opened("graphiti", model=MODEL, record=record) as graphiti:
        graphiti.load_sessions(HISTORY)
        assert graphiti.search(Query("kayak")) == []
    assert "found no fact in 3 episodes" in record.warnings[0]


def test_a_refused_call_fails_and_a_rejected_key_halts(server):
    with opened("graphiti", model=MODEL) as graphiti:
        server.fault = lambda call: Raw(400, {"error": {"message": "Too long"}})
        with pytest.raises(CallFailed, match="Too long"):
            graphiti.load_sessions(HISTORY)
        server.key = "another"
        with pytest.raises(KeyRejected):
            graphiti.load_sessions(HISTORY)


def test_a_contradicted_fact_says_when_it_ended_and_a_repeated_one_names_both_turns(server):
    def resolving(call):
        reply = json.loads(extracting_reply(call))
        if "<NEW FACT>" in call.prompt:
            moved = "Lisbon" in call.prompt.partition("<NEW FACT>")[2]
            reply["contradicted_facts" if moved else "duplicate_facts"] = [0]
        return json.dumps(reply)

    server.reply = resolving
    history = [
        session(1, "2023-01-05T10:00:00", "Ada: I live in Bergen.", "Ada: Yes, I live in Bergen."),
        session(2, "2023-06-01T09:00:00", "Ada: I live in Lisbon."),
    ]
    with opened("graphiti", model=MODEL) as graphiti:
        graphiti.load_sessions(history)
        found = {hit.text: hit.source_ids for hit in graphiti.search(Query("I live in"))}
    assert found == {
        "Ada: I live in Bergen. (valid from 2023-01-05 until 2023-06-01)": ("t1-0", "t1-1"),
        "Ada: I live in Lisbon. (valid from 2023-06-01)": ("t2-0",),
    }


def test_keyword_search_sees_new_facts_and_replies_are_capped(server):
    with opened("graphiti:max_tokens=500", model=MODEL) as graphiti:
        graphiti.load_sessions(HISTORY)
        [hit] = graphiti.search(Query("kayaks"))  # Only the stemmer links this word to the fact.
    assert hit.source_ids == ("t1-1",)
    assert {call.body.get("max_tokens") for call in server.chats} == {500}
