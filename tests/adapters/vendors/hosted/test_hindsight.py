import pytest

from membench import Query
from membench.errors import CallFailed
from tests.support.adapters import Record, opened, session

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["hindsight"])
def test_failed_consolidation_is_an_error(server):
    server.consolidation_fails, server.polls_needed = True, 5
    with opened("hindsight") as memory, pytest.raises(CallFailed, match="consolidation failed"):
        memory.load_sessions([session(1, "2023-05-08", "Ines: My parrot is Quill.")])


@pytest.mark.parametrize("name", ["hindsight"])
def test_a_large_k_keeps_every_source_and_a_servers_own_cut_is_disclosed(server):
    record = Record()
    with opened("hindsight", record=record) as memory:
        memory.load_sessions([session(1, "2023-05-08", *(f"Ines: Note {n}." for n in range(120)))])
        assert [hit.source_ids for hit in memory.search(Query("Note", 120))] == [("s1",)] * 120
        assert not any("understated" in each for each in record.warnings)
        server.most_source_facts = 5
        memory.search(Query("Note", 120))
    assert "recall is understated" in record.warnings[-1]


@pytest.mark.parametrize("name", ["hindsight"])
def test_a_raw_passage_is_shown_once(server):
    with opened("hindsight:chunk_tokens=1000") as memory:
        memory.load_sessions([session(1, None, "Ines: My parrot is Quill.", "Omar: I repair clocks.")])
        first, second = memory.search(Query("parrot"))
    assert first.text.endswith("From the conversation: Ines: My parrot is Quill.\nOmar: I repair clocks.")
    assert second.text == "Omar: I repair clocks."


@pytest.mark.parametrize("name", ["hindsight"])
def test_a_wordless_question_finds_nothing_and_a_long_ones_cut_is_disclosed(server):
    record = Record()
    with opened("hindsight", record=record) as memory:
        memory.load_sessions([session(1, None, "Ines: My parrot is Quill.")])
        assert memory.search(Query("?! 🍵")) == []
        assert not any("500 tokens" in each for each in record.warnings)
        assert memory.search(Query("Who is the parrot? " * 300))
    assert "first 500 tokens" in record.warnings[-1]


@pytest.mark.parametrize("name", ["hindsight"])
def test_failures_within_completed_operations_are_counted(server):
    server.extraction_errors, server.unconsolidated, record = 2, 3, Record()
    with opened("hindsight", record=record) as memory:
        memory.load_sessions([session(1, None, "Ines: My parrot is Quill.")])
    assert record.warnings[:2] == [
        "Hindsight failed to extract facts from 2 parts of a history.",
        "Hindsight failed to consolidate 3 facts into observations.",
    ]
