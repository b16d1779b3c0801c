"""Computes LongMemEval's own retrieval metrics for a ranking."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple


class RankingScores(NamedTuple):
    recall_any: float
    recall_all: float
    ndcg_any: float


def score_ranking(ranking: Sequence[str], gold: Collection[str], k: int, entries: int) -> RankingScores:
    """Score the top k ids. `entries` counts the gold in the corpus, where an id may occur twice."""
    top = ranking[:k]
    found = set(gold).intersection(top)
    ideal = _gain(range(1, min(entries, k) + 1))
    actual = _gain(rank for rank, item in enumerate(top, 1) if item in found)
    return RankingScores(float(bool(found)), float(found == set(gold)), actual / ideal if ideal else 0.0)


def score_turns_as_sessions(
    ranking: Sequence[str], gold: Collection[str], k: int, group: Callable[[str], str]
) -> RankingScores:
    """Score ranked turns by their groups, reading on until k different groups have appeared."""
    groups = [group(turn) for turn in ranking]
    depth = k
    while depth < len(groups) and len(set(groups[:depth])) < k:
        depth += 1
    return score_ranking(groups, {group(turn) for turn in gold}, depth, len(gold))


def _gain(ranks: Iterable[int]) -> float:
    """Ranks 1 and 2 weigh the same, which is what sets this nDCG apart from the textbook one."""
    return sum(1 / math.log2(max(rank, 2)) for rank in ranks)
