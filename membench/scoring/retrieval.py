"""Computes retrieval metrics, from the evidence that a question names and the sources that hits name."""

from collections.abc import Sequence
from math import log2

from membench.records import Case, Question, Retrieval


def retrieval_scores(question: Question, case: Case, retrieval: Retrieval) -> dict[str, float]:
    """Score one retrieval. What cannot be known, for want of evidence or sources, is left out."""
    if question.unanswerable or retrieval.granularity == "none":
        return {}
    scores: dict[str, float] = {}
    if retrieval.granularity == "turn" and question.evidence:
        scores |= ranking_scores(set(question.evidence), retrieval.turns, retrieval.k)
        if question.outdated:
            stale = not set(question.outdated).isdisjoint(retrieval.turns)
            scores["superseded_served"] = float(stale and not scores["hit_at_k"])
    if gold := gold_sessions(question, case):
        served = {session for sessions in retrieval.sessions for session in sessions}
        scores["session_recall_at_k"] = len(gold & served) / len(gold)
    return scores


def gold_sessions(question: Question, case: Case) -> set[str]:
    """Return the sessions that the data names as evidence, or else those that hold the evidence turns."""
    if question.evidence_sessions or not question.evidence:
        return set(question.evidence_sessions)
    return {case.session_of_turn[turn] for turn in question.evidence if turn in case.session_of_turn}


def ranking_scores(gold: set[str], turns: Sequence[str], k: int) -> dict[str, float]:
    first_ranks: dict[str, int] = {}
    for rank, turn in enumerate(turns, 1):
        if turn in gold:
            first_ranks.setdefault(turn, rank)
    ranks = list(first_ranks.values())
    # A control that is exempt from k may return more than k hits, and still cannot beat the ideal.
    ideal_ranks = range(1, min(len(gold), max(k, len(turns))) + 1)
    return {
        "recall_at_k": len(ranks) / len(gold),
        "hit_at_k": float(bool(ranks)),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "ndcg_at_k": _gain(ranks) / _gain(ideal_ranks),
    }


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / log2(rank + 1) for rank in ranks)
