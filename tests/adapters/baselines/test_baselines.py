"""BM25 and the controls."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench import Query
from membench.adapters.baselines.search.lexical import LexicalIndex
from tests.support.adapters import Record, opened, session

HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ines: I was painting lakes.", "Omar: I repair clocks."),
    session(2, None, "Omar: 我喜欢喝绿茶", "Ines: Clocks, clocks, clocks!"),
]


def sources(hits):
    return [source for hit in hits for source in hit.source_ids]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who painted a lake?", ["t1-0"]),
        ("clock", ["t2-1", "t1-1"]),
        ("他喜欢什么茶", ["t2-0"]),
        ("Is it the?", []),
    ],
)
def test_bm25_stems_ranks_and_returns_only_matches(question, expected):
    with opened("bm25") as memory:
        memory.load_sessions(HISTORY)
        assert sources(memory.search(Query(question))) == expected


@pytest.mark.slow
@given(st.lists(st.text(), max_size=8), st.text(), st.integers(1, 5))
def test_a_smaller_k_gives_the_start_of_a_larger_one(texts, query, k):
    index = LexicalIndex(texts)
    query = " ".join([query, *texts[:3]])
    best = index.top(query, 100)
    assert index.top(query, k) == best[:k]
    assert best == sorted(best, key=lambda pair: (-pair[1], pair[0]))


def test_a_write_that_a_crash_cut_short_spoils_no_later_one(home):
    record = Record()
    with opened("bm25", record=record) as memory:
        memory.load_sessions(HISTORY[:1])
    with (home / "workspaces" / record.namespace / "sessions.jsonl").open("ab") as file:
        file.write(b'[{"id": "s9", "da')
    with opened("bm25", record=record, reopened=True) as memory:
        memory.load_sessions(HISTORY[1:])
    with opened("bm25", record=record, reopened=True) as memory:
        assert sources(memory.list_memories()) == ["t1-0", "t1-1", "t2-0", "t2-1"]


def test_full_context_is_every_turn_in_order_whatever_k_is():
    with opened("full-context") as memory:
        for count, one in enumerate(HISTORY, 1):
            memory.load_sessions([one])
            assert len(hits := memory.search(Query("clocks", 1))) == 2 * count
    assert [hit.text for hit in hits[1:3]] == [
        "[2023-05-08 13:56] Omar: I repair clocks.",
        "Omar: 我喜欢喝绿茶",
    ]


def test_the_oracle_is_the_named_turns_and_sessions_in_time_order():
    with opened("oracle") as memory:
        memory.load_sessions(HISTORY)
        assert sources(memory.search_evidence(Query("?", 1), ["s2", "t1-1"])) == ["t1-1", "t2-0", "t2-1"]


def test_no_memory_has_none():
    with opened("no-memory") as memory:
        memory.load_sessions(HISTORY)
        assert memory.search(Query("clocks")) == []
