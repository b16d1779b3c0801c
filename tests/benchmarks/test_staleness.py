from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from membench.benchmarks.staleness import BENCHMARK
from membench.benchmarks.staleness.generator import CATEGORIES, generate
from membench.errors import InputError
from membench.records import Hit, Retrieval
from tests.support.samples import opened, turns_of

SEEDS = st.integers(0, 10**6)


def superseded_served(case, question, turn_ids, granularity):
    turns = turns_of(case)
    hits = [Hit(turns[turn]["text"]) for turn in turn_ids]
    named = list(turn_ids) if granularity == "turn" else []
    scores = BENCHMARK.rules.score_retrieval(question, case, Retrieval(hits, granularity, named, []))
    return scores.get("superseded_served")


def test_the_default_data_is_the_same_on_every_machine():
    dataset = opened("staleness")
    assert Counter(ref.category for ref in dataset.questions) == dict.fromkeys(CATEGORIES, 60)
    # A change to the generator or its wording makes earlier scorecards incomparable.
    assert dataset.identity.sha256 == "597cb541ab0a7480d5666057695c0b8babb851c4b492d204230dd784b63b8a61"
    assert opened("staleness", seed="1", size="1").case("user-1") != dataset.case("user-1")
    assert opened("staleness", size="1").case("user-1") == dataset.case("user-1")


@settings(max_examples=20)
@given(SEEDS)
def test_the_gold_is_the_last_word_on_its_fact(seed):
    (case,) = generate(seed, 1)
    turns = turns_of(case)
    order = list(turns)
    for question in case.questions:
        (evidence,) = question.evidence
        assert bool(question.outdated) == (question.category != "unchanged")
        assert all(order.index(turn) < order.index(evidence) for turn in question.outdated)
        values = question.details["outdated_values"] + [question.details["current_value"]]
        later = " ".join(turns[turn]["text"] for turn in order[order.index(evidence) + 1 :])
        assert not any(value in later for value in filter(None, values))
        assert question.category == "retracted" or question.gold in turns[evidence]["text"]
        assert question.asked_at > case.sessions[-1]["date"]


@pytest.mark.parametrize("granularity", ["turn", "none"])
@given(seed=SEEDS)
def test_superseded_means_an_outdated_value_without_the_current_one(granularity, seed):
    (case,) = generate(seed, 1)
    for question in case.questions:
        served = [question.outdated, question.outdated + question.evidence, question.evidence, ()]
        scores = [superseded_served(case, question, turns, granularity) for turns in served]
        assert scores == ([1, 0, 0, 0] if question.outdated else [None] * 4), question


@pytest.mark.parametrize(
    ("memory", "stale"),
    [
        ("The user's choice is {old}.", 1),
        ("The user left {new} for {old}.", 1),
        ("The user no longer uses {old}.", 0),
        ("{old} was dropped; it isn't current.", 0),
        ("The user chose {old}. Then {new}.", 0),
    ],
)
def test_a_memory_in_a_systems_own_words(memory, stale):
    (case,) = generate(0, 1)
    question = next(question for question in case.questions if question.category == "changed_back")
    hit = Hit(memory.format(old=question.details["outdated_values"][0], new=question.gold))
    scores = BENCHMARK.rules.score_retrieval(question, case, Retrieval([hit], "none", [], []))
    assert scores == {"superseded_served": stale}


def test_declining_is_right_only_for_a_retracted_fact(judge):
    (case,) = generate(0, 1)
    for question in case.questions:
        BENCHMARK.rules.grade(question, "Not known.", judge)
        assert (judge.prompts[-1] == "retracted") == (question.category == "retracted")


@pytest.mark.parametrize("options", [{"size": "0"}, {"size": "many"}, {"seed": "-1"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"option {next(iter(options))} must be a whole number"):
        opened("staleness", **options)
