import json
import os

import pytest

from membench.errors import CallFailed, InputError
from membench.records import Query
from tests.support.adapters import Record, opened, session, system_of
from tests.support.conformance import assert_conforms
from tests.support.extraction import numbered
from tests.support.local_models import needs_embedding_model, write_embedder, write_reranker

pytestmark = pytest.mark.slow
MODEL = "gpt-4o-mini"
HYBRID = "hybrid:embeddings=endpoint"  # The loopback server embeds by shared words.
PLAIN = f"{HYBRID},neighbour_weight=0,session_weight=0,speaker_weight=0"
MOVES = [
    session(1, "2023-01-05T10:00:00", "Ada: I live in the city of Porto.", "Ben: My kayak is red."),
    session(2, "2023-03-05T10:00:00", "Ada: I live in the city of Oslo these days."),
    session(3, "2023-06-05T10:00:00", "Ada: Just unpacked in Lima.", "Ben: I live in the city of Bern now."),
]
WHERE = "Do I live in the city?"


def search(spec, history, question, k=10, record=None):
    with opened(spec, model=MODEL, record=record) as hybrid:
        hybrid.load_sessions(history)
        return hybrid.search(Query(question, k))


def ids(hits):
    return [source for hit in hits for source in hit.source_ids]


def replacing_reply(call):
    """Each of Ada's messages replaces what she said before."""
    hers = [number for number, fact in numbered(call, "Known facts").items() if "Ada" in fact]
    facts = [
        {"message": number, "fact": f"Fact of {line}", "replaces": hers if "Ada" in line else []}
        for number, line in numbered(call, "Messages").items()
    ]
    return f"Here you are:\n```json\n{json.dumps(facts)}\n```"


@needs_embedding_model
def test_conforms():
    assert_conforms("hybrid")


@pytest.mark.parametrize(
    "switches",
    ["rerank=true", "window=1", "facts=true", "supersede=true", "rerank=on,window=2,facts=on,supersede=on"],
)
def test_conforms_with_each_switch(server, tmp_path, switches):
    if "rerank" in switches:
        switches += f",rerank_model={write_reranker(tmp_path / 'reranker', {'kayak': 1})}"
    assert_conforms(f"{HYBRID},{switches}", model=MODEL)


def test_every_switch_is_disclosed():
    system = system_of("hybrid:rerank=true,window=2,facts=true,supersede=true")
    assert system.traits.labels == ("reranked", "window 2", "facts", "supersedes")
    assert system_of("hybrid").traits.labels == ()
    assert {"dense_weight", "speaker_weight", "rerank_model"} <= system_of("hybrid").options.keys()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("window=-1", "0 or more"),
        ("dense_weight=1.5", "at most 1"),
        ("rerank_model=a/b", "rerank=true"),
        ("model=gpt-4o", "facts=true"),
    ],
)
def test_a_senseless_option_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        system_of(f"hybrid:{options}")


def test_the_dense_weight_moves_between_meaning_and_keywords(server, tmp_path):
    folder = write_embedder(tmp_path / "model", {"dog": [1, 0], "beagle": [1, 0], "hot": [0, 9]})
    history = [session(1, None, "Ada: I ate a hot dog."), session(2, None, "Ada: I have a beagle.")]
    spec = f"hybrid:embedding_model={folder},dense_weight="
    assert [ids(search(spec + weight, history, "dog", 1)) for weight in "01"] == [["t1-0"], ["t2-0"]]


def test_a_reply_is_lifted_by_the_turn_that_prompted_it_but_not_across_sessions(server):
    history = [
        session(1, None, "Cy: Hello.", "Cy: Morning.", "Ben: Which instrument do you play?", "Ada: Oboe."),
        session(2, None, "Ben: Which city do you love?"),
        session(3, None, "Ada: Rain."),
    ]
    spec = PLAIN.replace("neighbour_weight=0", "neighbour_weight=0.4")
    assert ids(search(PLAIN, history, "instrument", 2)) == ["t1-2", "t1-0"]
    assert ids(search(spec, history, "instrument", 2)) == ["t1-2", "t1-3"]
    scores = {hit.source_ids[0]: hit.score for hit in search(spec, history, "city")}
    assert scores["t3-0"] == pytest.approx(min(hit.score for hit in search(PLAIN, history, "city")))


def test_a_named_speaker_is_preferred_and_a_date_is_searched(server):
    history = [
        session(1, "2023-05-08T10:00:00", "Ben: Ada, I like tea.", "Ada: Ben, I like tea."),
        session(2, "2023-07-02T10:00:00", "Cy: I like tea."),
    ]
    assert ids(search(HYBRID, history, "What does Ada like?", 1)) == ["t1-1"]
    assert ids(search(HYBRID, history, "What does Ben's sister like?", 1)) == ["t1-0"]
    assert ids(search(HYBRID, history, "What happened in July?", 1)) == ["t2-0"]


def test_a_window_stays_in_its_session_and_repeats_no_turn(server):
    history = [
        session(1, None, "Ada: One.", "Ben: Two."),
        session(2, None, "Ada: Kayak.", "Ben: B.", "Cy: C."),
    ]
    hits = search(f"{HYBRID},window=1", history, "kayak")
    assert (hits[0].text, hits[0].source_ids) == ("Ada: Kayak.\nBen: B.", ("t2-0", "t2-1"))
    assert sorted(ids(hits)) == ["t1-0", "t1-1", "t2-0", "t2-1", "t2-2"]


def test_the_reranker_reorders_and_k_may_exceed_its_candidates(server, tmp_path):
    history = [session(number, None, f"Ada: I like tea{number}.") for number in range(80)]
    spec = f"{HYBRID},rerank=true,rerank_model={write_reranker(tmp_path / 'reranker', {'tea7': 5})}"
    hits = search(spec, history, "nothing", k=70)
    assert ids(search(HYBRID, history, "nothing", 1)) == ["t0-0"]
    assert ids(hits)[0] == "t7-0"
    assert len(set(ids(hits))) == 70
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_an_embedder_is_refused_as_a_reranker_and_the_reverse(server, tmp_path):
    embedder = write_embedder(tmp_path / "embedder", {"dog": [1, 0]})
    reranker = write_reranker(tmp_path / "reranker", {"dog": 1})
    with pytest.raises(InputError, match="not a cross-encoder"):
        search(f"{HYBRID},rerank=true,rerank_model={embedder}", MOVES, WHERE)
    with pytest.raises(InputError, match="not an embedding model"):
        search(f"hybrid:embedding_model={reranker}", MOVES, WHERE)


@pytest.mark.skipif(
    "MEMBENCH_TEST_RERANKER" not in os.environ, reason="Set MEMBENCH_TEST_RERANKER to a model."
)
def test_conforms_with_a_real_reranker():
    assert_conforms(f"hybrid:rerank=true,rerank_model={os.environ['MEMBENCH_TEST_RERANKER']}")


def test_without_facts_the_same_speakers_restatement_is_served(server):
    assert ids(search(PLAIN, MOVES, WHERE, 1)) == ["t1-0"]
    served = ids(search(f"{PLAIN},supersede=true", MOVES, WHERE))
    assert served[0] == "t2-0"
    assert "t1-0" not in served


def test_with_facts_a_chain_of_replacements_is_followed_only_when_asked(server):
    server.reply = replacing_reply
    [off] = search(f"{PLAIN},facts=true", MOVES, "Porto", 1)
    prompts = [call.prompt for call in server.chats]
    on = search(f"{PLAIN},facts=true,supersede=true", MOVES, "Porto")
    assert off.text.endswith("Porto. (Facts: Fact of Ada: I live in the city of Porto.)")
    assert ids(on)[0] == "t3-0"
    assert sorted(ids(on)) == ["t1-1", "t3-0", "t3-1"]
    assert {call.prompt for call in server.chats} == set(prompts)


def test_facts_are_metered_and_estimated_and_survive_reopening(server):
    server.reply, record, spec = replacing_reply, Record(), f"{PLAIN},facts=true,supersede=true"
    with opened(spec, model=MODEL, record=record, keep=True) as hybrid:
        hybrid.load_sessions(MOVES[:1])
        hybrid.load_sessions(MOVES[1:])
        before = hybrid.search(Query("Porto"))
    with opened(spec, model=MODEL, record=record, reopened=True) as hybrid:
        assert hybrid.search(Query("Porto")) == before
    assert sum(usage.calls for usage in record.usage) == len(server.calls)
    assert system_of(spec).estimate(MOVES, MODEL)[0].calls == len(server.chats) == 3


@pytest.mark.parametrize(
    "bad",
    [
        "Sure! Ada lives in Oslo.",
        '[{"message": 1, "fact": "Ada li',
        '["Ada lives in Oslo."]',
        '[{"message": 9, "fact": "Ada lives in Oslo."}]',
        '[{"message": 1, "fact": null}]',
        '[{"message": 1, "fact": "...", "replaces": []}]',
        '[{"message": 1, "fact": "Oslo.", "replaces": [99]}]',
        '[{"message": 1, "fact": "Oslo.", "replaces": "12"}]',
        "[" * 5000 + "]" * 5000,
    ],
    ids=lambda reply: reply[:50],
)
def test_an_unreadable_extraction_is_reported_and_its_turns_stay(server, bad):
    server.reply = lambda call: bad if "2023-03-05" in call.prompt else replacing_reply(call)
    record = Record()
    assert ids(search(f"{PLAIN},facts=true", MOVES, "Oslo", 1, record)) == ["t2-0"]
    assert "1 of 3 fact extraction replies" in record.warnings[0]


def test_extracting_nothing_is_an_error_unless_the_model_chose_to(server):
    server.reply = lambda call: "Sorry."
    with pytest.raises(CallFailed, match="No fact was stored: 3 of 3"):
        search(f"{HYBRID},facts=true", MOVES, WHERE)
    server.reply, record = lambda call: "[]", Record()
    assert search(f"{HYBRID},facts=true", MOVES, WHERE, record=record)
    assert "found no fact" in record.warnings[0]
