"""A hit is credited with what its text could have shown, and honest systems lose nothing by that."""

import pytest

from membench.benchmarks.registry import open_dataset
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.reader_context import Limits, ReaderContext
from membench.records import Case, Hit, Question, ignore_progress
from membench.scoring.own_answers import score_own_answer
from membench.scoring.rules import Rules
from membench.spec import RunSpec

TEXTS = [
    "I live in Paris, close to the river and the old market.",
    "I adopted a greyhound called Biscuit from the shelter.",
    "I have moved to Lisbon for a job at the aquarium.",
    "Biscuit, the greyhound I adopted, hates the rain.",
    "I am learning the cello on Thursday evenings.",
    "I broke my wrist while skating with my nephew.",
]
SESSIONS = [
    {
        "id": f"S{at}",
        "date": None,
        "turns": [{"id": f"T{at}", "speaker": "Ann", "role": "user", "text": text}],
    }
    for at, text in enumerate(TEXTS, 1)
]
QUESTION = Question("q", "What instrument?", "all", "cello", ("T5",))
HISTORY = MaskedHistory(Case("c", SESSIONS, [QUESTION]))
EVERY_TURN = "t1 t2 t3 t4 t5 t6"


def credited(text, ids, budget=8000):
    (hit,) = ReaderContext([Hit(text, ids.split())], HISTORY, Limits(10, budget)).stored_hits(QUESTION)
    return " ".join(hit["source_ids"])


@pytest.mark.parametrize(
    ("text", "ids", "kept"),
    [
        ("Plays a string instrument", "t5", ""),
        ("Spielt ein Streichinstrument", "s5", ""),
        ("cello", "t5", "T5"),
        ("User moved from Paris to Lisbon", "t1 t3", "T1 T3"),
        ("Adopted greyhound Biscuit", "t2 t4", "T2 T4"),
        ("\n".join(TEXTS), EVERY_TURN, EVERY_TURN.upper()),
        ("nothing", EVERY_TURN, ""),
        ("there is nothing for you here", "s1 s2 s3 s4 s5 s6", ""),
        ("", "t5", ""),
        (TEXTS[0], EVERY_TURN, "T1"),
        (TEXTS[0], "t5 t1", "T1"),
    ],
)
def test_a_hit_keeps_the_sources_that_it_could_have_shown(text, ids, kept):
    assert credited(text, ids) == kept


def test_the_part_of_a_hit_that_the_budget_cut_earns_nothing():
    assert credited("\n".join(TEXTS), EVERY_TURN, budget=30) == "T1 T2"


def test_beyond_k_a_hit_must_show_even_its_one_source():
    def recall(text):
        hits = [Hit(TEXTS[0], ["t1"]), Hit(text, ["t5"])]
        scores = ReaderContext(hits, HISTORY, Limits(1, 8000, fill=True)).columns(QUESTION, Rules(), None)[
            "scores"
        ]
        return scores["recall_at_k"], scores["recall_in_context"]

    assert recall("Ann learns the cello") == (0, 1)
    assert recall("some other words") == (0, 0)


@pytest.mark.parametrize(
    ("elsewhere", "times", "kept"),
    [("An ART class.", 3, ["T0"]), ("An ART class.", 4, []), ("A party, a chart and a start.", 30, ["T0"])],
)
def test_beyond_k_a_hit_needs_a_word_that_at_most_a_tenth_of_the_turns_have(elsewhere, times, kept):
    texts = ["I love art, and much else.", *[f"I love it. {elsewhere}"] * times]
    texts += ["I love it."] * (40 - len(texts))
    turns = [
        {"id": f"T{at}", "speaker": "Ann", "role": "user", "text": text} for at, text in enumerate(texts)
    ]
    history = MaskedHistory(Case("c", [{"id": "S", "date": None, "turns": turns}], []))
    context = ReaderContext([Hit("First"), Hit("Does love art", ["t1"])], history, Limits(1, 8000, fill=True))
    assert context.stored_hits(Question("q", "What?", "all", "art", ("T0",)))[1]["source_ids"] == kept


def test_an_answer_earns_nothing_beyond_the_budget():
    recited = " ".join(TEXTS)
    assert score_own_answer(Rules(), QUESTION, recited, 8000, leaked=False)["lexical_match"] == 1
    assert score_own_answer(Rules(), QUESTION, recited, 30, leaked=False) == {"lexical_match": 0, "f1": 0}


@pytest.mark.slow
def test_on_locomo_whole_sessions_keep_their_credit_and_padding_adds_none(shared, home):
    spec = RunSpec(benchmark="locomo", data=shared / "data/locomo/locomo10.json", adapters=["bm25"])
    case = open_dataset(spec, home, ignore_progress).case("conv-26")
    history, limits = MaskedHistory(case), Limits(10, 8000)
    sessions = history.masked()
    every = [session["id"] for session in sessions]

    def kept(text, ids):
        return ReaderContext([Hit(text, ids)], history, limits).stored_hits(case.questions[0])[0][
            "source_ids"
        ]

    for at, session in enumerate(sessions[:-1]):
        both = "\n".join(turn["text"] for each in sessions[at : at + 2] for turn in each["turns"])
        assert kept(both, every) == [each["id"] for each in case.sessions[at : at + 2]]
        assert all(len(kept(turn["text"], every)) <= 1 for turn in session["turns"])
