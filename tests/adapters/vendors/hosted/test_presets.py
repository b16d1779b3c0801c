"""`preset=vendor`: what is sent, and what is disclosed."""

import pytest

from membench import Query
from membench.adapters.support.vendor_presets import preset_note
from membench.adapters.vendors.mem0.sdk import has_spacy
from membench.spec import RunSpec
from tests.support.adapters import opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.engine import card_of, run_here

pytestmark = pytest.mark.slow
HISTORY = [session(1, "2023-05-08", *(f"Person{n}: Note {n}." for n in range(22)))]


def searched(name, k=10):
    with opened(f"{name}:preset=vendor") as memory:
        memory.load_sessions(HISTORY)
        return memory.search(Query("Note", k))


@pytest.mark.parametrize("name", ["zep", "mem0-platform", "hindsight", "supermemory"])
def test_a_preset_conforms(name, server):
    assert_conforms(f"{name}:preset=vendor")
    assert server.names() == set()


@pytest.mark.parametrize("name", ["zep"])
def test_zep_reads_fifteen_facts_and_five_entities_of_a_standalone_graph(name, server):
    hits = searched(name, system_of("zep:preset=vendor").traits.most_hits)
    assert [bool(hit.source_ids) for hit in hits] == [True, True, True, False] * 5
    assert (len(server.sent("POST", "/graphs")), server.sent("POST", "/users")) == (1, [])


@pytest.mark.parametrize("name", ["mem0-platform"])
def test_mem0_adds_one_turn_at_a_time(name, server):
    searched(name)
    assert [len(each.body["messages"]) for each in server.sent("POST", "/add/")] == [1] * 22


@pytest.mark.parametrize("name", ["hindsight"])
def test_hindsight_recalls_raw_text_without_observations(name, server):
    searched(name)
    recall = server.sent("POST", "/recall")[-1].body
    assert (recall["budget"], recall["max_tokens"]) == ("high", 32768)
    assert recall["include"]["chunks"]["max_tokens"] == 16384
    assert server.sent("PUT", "")[0].body["enable_observations"] is False


@pytest.mark.parametrize("name", ["supermemory"])
def test_supermemory_sets_its_threshold_and_a_larger_k_still_holds(name, server):
    assert len(searched(name, 15)) == 15
    assert server.sent("POST", "/search")[-1].body["threshold"] == 0.3


@pytest.mark.parametrize("name", ["mem0-platform"])
@pytest.mark.parametrize(
    ("spec", "batch_turns", "labels", "most_hits"),
    [
        ("mem0", 10, (), None),
        ("mem0:preset=vendor", 1, ("vendor preset",), 200),
        ("mem0:preset=vendor,batch_turns=10", 10, ("vendor preset, changed",), 200),
    ],
)
def test_defaults_stay_and_a_given_option_wins(name, spec, batch_turns, labels, most_hits):
    system = system_of(spec)
    assert system.options["batch_turns"] == system.create()._batch_turns == batch_turns
    assert (system.traits.labels, system.traits.most_hits) == (
        ("no spaCy",) * (not has_spacy()) + labels,
        most_hits,
    )


@pytest.mark.parametrize("name", ["zep"])
@pytest.mark.parametrize(
    ("options", "fields", "matched", "unmatched"),
    [
        ("", {"k": 10}, "graph=standalone", "20 hits (k is 10)"),
        ("", {"fill_context": True}, "up to 20 hits", "custom entity types"),
        (",graph=user", {"k": 20}, "up to 20 hits", "graph=standalone"),
    ],
)
def test_the_note_tells_matched_from_unmatched(name, options, fields, matched, unmatched):
    system = system_of(f"zep:preset=vendor{options}")
    spec = RunSpec(benchmark="demo", adapters=["zep"], **fields)
    before, after = preset_note(name, system.info.vendor_preset, system.options, spec).split("Not matched")
    assert matched in before
    assert unmatched in after


@pytest.mark.parametrize("name", ["zep"])
def test_the_scorecard_discloses_the_preset_and_the_wait(name, server):
    card = card_of(run_here("zep:preset=vendor", max_cases=1, limit=2, fill_context=True))
    [system] = card.systems
    assert (system.options["graph"], system.labels, system.counts.error) == (
        "standalone",
        ["vendor preset"],
        0,
    )
    assert "up to 20 hits. Not matched" in " ".join(card.disclosure.notes)
    assert "until search results had settled" in " ".join(card.warnings)
