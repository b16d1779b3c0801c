from math import log2

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.records import Case, Hit, Question, Retrieval
from membench.scoring.retrieval import retrieval_scores

TURNS = ["a1", "a2", "a3", "b1", "b2", "b3"]
CASE = Case(
    "case",
    [
        {"id": name, "date": None, "turns": [{"id": turn} for turn in TURNS if turn[0] == name]}
        for name in "ab"
    ],
    [],
)


def scores(turns, *, k=10, granularity="turn", **gold):
    retrieval = Retrieval(
        [Hit(turn) for turn in turns],
        granularity,
        turns if granularity == "turn" else [],
        [(turn[0],) for turn in turns] if granularity != "none" else [],
        k,
    )
    return retrieval_scores(Question("q", "?", "kind", "gold", **gold), CASE, retrieval)


def test_one_of_two_gold_turns_is_half_however_often_it_is_served():
    assert scores(["a2", "a1", "a1"], evidence=("a1", "b1")) == {
        "recall_at_k": 0.5,
        "hit_at_k": 1,
        "mrr": 0.5,
        "ndcg_at_k": pytest.approx((1 / log2(3)) / (1 + 1 / log2(3))),
        "session_recall_at_k": 0.5,
    }


def test_the_ideal_ranking_is_no_longer_than_k_and_no_shorter_for_few_hits():
    assert scores(["a1"], k=1, evidence=("a1", "b1"))["ndcg_at_k"] == 1
    assert scores(["a1"], k=2, evidence=("a1", "b1"))["ndcg_at_k"] < 1


def test_no_hits_score_zero():
    assert list(scores([], evidence=("a1",)).values()) == [0] * 5


def test_coarse_hits_and_coarse_evidence_earn_session_recall_alone():
    assert scores(["a2"], granularity="session", evidence=("a1",)) == {"session_recall_at_k": 1}
    assert scores(["a2"], evidence_sessions=("a", "b")) == {"session_recall_at_k": 0.5}


def test_what_cannot_be_known_is_absent():
    assert scores(["a1"]) == {}
    assert scores(["a1"], granularity="none", evidence=("a1",)) == {}
    assert scores(["a1"], evidence=("a1",), unanswerable=True) == {}


@pytest.mark.parametrize(("turns", "expected"), [(["a1"], 1), (["a1", "b1"], 0), (["a2"], 0)])
def test_superseded_means_the_old_value_without_the_new(turns, expected):
    assert scores(turns, evidence=("b1",), outdated=("a1",))["superseded_served"] == expected


@given(st.lists(st.sampled_from(TURNS)), st.lists(st.sampled_from(TURNS), min_size=1), st.integers(1, 8))
def test_every_score_is_a_fraction(turns, evidence, k):
    found = scores(turns, k=k, evidence=tuple(evidence))
    assert all(0 <= value <= 1 for value in found.values())
    assert found["recall_at_k"] <= found["hit_at_k"]
