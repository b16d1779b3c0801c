import json
from pathlib import Path

import pytest

from membench import Query
from membench.adapters.protocol import SUBMITTED
from membench.errors import CallFailed, KeyRejected
from membench.store.results import list_ingestions
from tests.support.adapters import Record, opened, session
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, database, resume_here, run_here
from tests.support.model_server import Raw

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ["zep"])]
HISTORY = [session(1, "2023-05-08T13:56:00", *(f"{('Ines', 'Omar')[n % 2]}: Note {n}." for n in range(70)))]


@pytest.mark.parametrize(
    "spec", ["zep:scope=facts,reranker=rrf", "zep:scope=auto", "zep:scope=mixed,graph=standalone"]
)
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
    ("scope", "kinds"),
    [("facts-first", "ffffffff"), ("mixed", "fffefffe"), ("facts", "ffffffff"), ("auto", "fefeffff")],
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


def test_summaries_fill_the_room_that_a_limited_search_leaves_and_that_is_disclosed(server):
    record = Record()
    with opened("zep", record=record) as memory:
        memory.load_sessions(HISTORY)
        memory.list_memories()
        assert len(memory.search(Query("Note", 200))) == 70 + 2
        assert not any("limited set" in each for each in record.warnings)
        server.most_ranked = 50
        assert [bool(hit.source_ids) for hit in memory.search(Query("Note", 200))] == [True] * 50 + [
            False
        ] * 2
    assert "limited set" in record.warnings[-1]


def test_an_expired_fact_says_so_without_todays_date(server):
    record = Record()
    with opened("zep", record=record) as memory:
        memory.load_sessions(HISTORY)
        server.users[record.state["user"]]["edges"][7]["expired_at"] = "2026-12-01T00:00:00Z"
        assert memory.search(Query("Note 7", 1))[0].text == "Omar: Note 7. (superseded)"


@pytest.mark.parametrize(
    ("said", "reported"),
    [
        ("forbidden: Account is over the episode usage limit", "The quota at zep is spent"),
        ("The account has no credits left", "The quota at zep is spent"),
        ("Invalid credentials", "zep rejected the key"),
    ],
)
def test_spent_credits_are_told_from_a_rejected_key(server, said, reported):
    server.fault = lambda request: Raw(403, {"message": said})
    with opened("zep", keep=True) as memory, pytest.raises(KeyRejected, match=f"{reported}.*{said}"):
        memory.load_sessions(HISTORY)


def test_a_slow_batch_pauses_the_run_and_a_resume_does_not_pay_again(server, monkeypatch):
    server.polls_needed = 10**9
    monkeypatch.setenv("MEMBENCH_INGEST_TIMEOUT", "6")
    run = run_here("zep:scope=facts", max_cases=1, limit=2)
    assert "Zep is still ingesting" in run.job.stop_reason
    assert (card_of(run).systems[0].counts.pending, len(server.names())) == (2, 1)

    server.polls_needed = 1
    for job in server.jobs.values():
        job.polls_left = 1
    monkeypatch.delenv("MEMBENCH_INGEST_TIMEOUT")
    [system] = card_of(resume_here(run)).systems
    assert (system.counts.correct + system.counts.wrong, system.counts.error) == (2, 0)
    assert system.granularity == "turn"  # The ids that were sent before the pause still name their turns.
    assert (len(server.sent("POST", "/process")), server.names()) == (1, set())


@pytest.mark.slow
def test_a_history_is_sent_in_parts_around_a_dated_question(server):
    said = [
        {"date": "2025-01-10", "text": "I live in Ghent."},
        {"date": "2025-09-01", "text": "I live in Porto."},
    ]
    asked = [
        {"asked_at": at, "question": "Where do I live?", "answer": "Porto"}
        for at in ("2025-03-01", "2025-10-01")
    ]
    Path("own.json").write_text(json.dumps({"id": "c", "messages": said, "questions": asked}), "utf-8")
    run = run_here("zep:scope=facts", benchmark="custom", data="own.json", keep=True)
    assert [row.outcome for row in card_of(run).questions] == ["wrong", "correct"]
    assert len(server.sent("POST", "/process")) == 2
    assert not list_ingestions(database(), run)[0].state[SUBMITTED]
