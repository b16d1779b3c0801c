import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.adapters.vendors.reme.adapter import night_between
from membench.errors import CallFailed, InputError, KeyRejected
from membench.models.tokens import estimate_tokens
from membench.records import Query
from tests.support.adapters import Record, needs, opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.extraction import extracting_reply
from tests.support.model_server import Raw

pytestmark = [pytest.mark.slow, needs("reme")]

MODEL = "gpt-4o-mini"
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ada: I adopted a beagle.", "Ben: My kayak is red."),
    session(2, "2023-06-01T09:00:00", "Ada: I moved to Lisbon."),
]


def tools(call):
    return {tool["function"]["name"] for tool in call.body.get("tools", [])}


def test_conforms(server):
    assert_conforms("reme", model=MODEL)


def test_notes_digests_and_dialogue_name_their_sources_and_every_call_is_metered(server):
    record = Record()
    with opened("reme", model=MODEL, record=record) as reme:
        reme.load_sessions(HISTORY)
        memories = reme.list_memories()

    def sources(words):
        return {(hit.source_ids, hit.date) for hit in memories if words in hit.text}

    assert sources("Note: Ada said I moved") == {(("s2",), "2023-06-01T09:00:00")}
    assert sources("Digest of") == {(("s1",), "2023-05-08T13:56:00")}
    assert sources("Ben: My kayak") == {(("t1-0", "t1-1"), "2023-05-08T13:56:00")}
    assert all(hit.source_ids for hit in memories)
    assert not record.warnings
    assert sum(usage.calls for usage in record.usage) == len(server.calls)
    assert not any(datetime.now(UTC).date().isoformat() in call.prompt for call in server.chats)
    assert not {name.lower() for call in server.chats for name in tools(call)} & {"bash", "python_execute"}


def test_prompts_hold_no_given_id_and_the_estimate_is_near_what_was_sent(server):
    history = [
        {**session(day, f"2023-05-0{day}T09:00:00", "Ada: I adopted a beagle."), "id": f"s{day}randomtag"}
        for day in (1, 2, 3)
    ]
    history[0]["turns"][0]["id"] = "t1randomtag"
    with opened("reme", model=MODEL) as reme:
        reme.load_sessions(history)
        named = {source for hit in reme.list_memories() for source in hit.source_ids}
    assert {"s1randomtag", "t1randomtag"} <= named
    assert not any("randomtag" in str(call.body) for call in server.calls)
    # The script skips the look-ups that ReMe's prompts ask for, so a model sends more than this.
    sent = sum(
        estimate_tokens(json.dumps([call.body["messages"], call.body["tools"]])) for call in server.chats
    )
    assert sent < system_of("reme").estimate(history, MODEL)[0].input_tokens < 2 * sent


def test_it_runs_without_consolidation_or_embeddings(server):
    with opened("reme:consolidation_hour=none,embeddings=off", model=MODEL) as reme:
        reme.load_sessions(HISTORY)
        assert "kayak" in reme.search(Query("kayak", 1))[0].text
        assert not any("Digest" in hit.text for hit in reme.list_memories())
    assert server.calls == server.chats


@given(st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)), st.integers(0, 3000), st.integers(0, 23))
def test_a_night_passes_when_the_clock_strikes_the_hour(start, minutes, hour):
    start = start.replace(second=0, microsecond=0)
    clock = [start + timedelta(minutes=passed) for passed in range(minutes + 1)]
    strikes = [time.date().isoformat() for time in clock[1:] if (time.hour, time.minute) == (hour, 0)]
    assert night_between(start.isoformat(), clock[-1].isoformat(), hour) == next(iter(strikes), None)


def test_a_model_that_calls_no_tools_is_reported(server):
    server.reply, record = lambda call: "I have noted that.", Record()
    with opened("reme", model=MODEL, record=record) as reme:
        reme.load_sessions(HISTORY)
        assert "kayak" in reme.search(Query("kayak", 1))[0].text
    assert "no note for 2 of 2 sessions" in record.warnings[0]


def test_an_unreadable_consolidation_is_reported(server):
    server.reply = lambda call: '{"units": [{"na' if tools(call) == {"read"} else extracting_reply(call)
    record = Record()
    with opened("reme", model=MODEL, record=record) as reme:
        reme.load_sessions(HISTORY)
    assert "1 of ReMe's 1 consolidations" in record.warnings[0]


def test_a_failed_call_that_reme_swallows_is_reported(server):
    def is_tagging(call):
        return tools(call) and not tools(call) & {"daily_write"}

    server.fault, record = lambda call: Raw(400) if is_tagging(call) else None, Record()
    with opened("reme", model=MODEL, record=record) as reme:
        reme.load_sessions(HISTORY[:1])
    assert any(map(is_tagging, server.chats))
    assert "1 of ReMe's own model calls failed" in record.warnings[0]


@pytest.mark.parametrize("refused", ["messages", "input"])
def test_a_refused_call_fails_and_a_rejected_key_halts(server, refused):
    with opened("reme", model=MODEL) as reme:
        server.fault = lambda call: (
            Raw(400, {"error": {"message": "Too long"}}) if refused in call.body else None
        )
        with pytest.raises(CallFailed, match="Too long"):
            reme.load_sessions(HISTORY[:1])
        server.key = "another"
        with pytest.raises(KeyRejected):
            reme.load_sessions(HISTORY[1:])


def test_a_senseless_hour_is_refused():
    with pytest.raises(InputError, match="0 to 23"):
        system_of("reme:consolidation_hour=24")
