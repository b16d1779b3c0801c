"""Decides, wave by wave, which contenders are surely behind. `docs/method.md` gives the reasons.

These are group-sequential bounds: the usual paired test, at levels that allow for every look and pair.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from membench.records import RaceEnding
from membench.scoring.statistics import ALPHA, Array, Mean, difference_mean

FEWEST_CONVERSATIONS = 6  # Fewer would all favour one of two equal systems more than 1 time in 20.
FEWEST_QUESTIONS = 25
_SINGLY_UP_TO = 10
_GROWTH = 1.25
# The shares of the error rate that are spent on the early looks, and in all. The t-test is approximate,
# above all on a first wave of few conversations, so some is left unspent.
_SPENT, _SPENT_WITH_FEW = (0.65, 0.92), (0.35, 0.78)
_FEW = 20


def plan_waves(sizes: Sequence[int]) -> list[int]:
    """Return how many conversations are done after each wave, given the number of questions in each."""
    too_few = sum(asked < FEWEST_QUESTIONS for asked in accumulate(sizes))
    end, ends = max(FEWEST_CONVERSATIONS, too_few + 1), []
    while end < len(sizes) and (end < _SINGLY_UP_TO or end * math.sqrt(_GROWTH) < len(sizes)):
        ends.append(end)
        end = end + 1 if end < _SINGLY_UP_TO else math.ceil(end * _GROWTH)
    return [*ends, len(sizes)]


@dataclass(frozen=True)
class Look:
    """The test after one wave, for a family of `pairs` comparisons."""

    waves: tuple[int, ...]
    conversations: int
    pairs: int = 1

    @property
    def is_early(self) -> bool:
        return self.conversations < self.waves[-1]

    @property
    def level(self) -> float:
        early, last = _levels(self.waves, ALPHA / max(self.pairs, 1))
        return early if self.is_early else last

    def difference(self, gaps: Array, clusters: Array) -> Mean:
        """Test a paired difference. Its p is scaled, to be under `ALPHA` just when it meets this level."""
        mean = difference_mean(gaps, clusters, self.level)
        if self.is_early and mean.clusters < FEWEST_CONVERSATIONS:
            return replace(mean, low=-1.0, high=1.0, p=1.0)
        return replace(mean, p=min(1.0, mean.p * ALPHA / self.level))


def level_at(look: int) -> float:
    """Return the significance level of a sample's first verdict, or of a later one after an extension.

    Nobody knows how many extensions will follow, so their levels are a series that sums to `ALPHA`.
    """
    return ALPHA / max(1, look * (look - 1))


def difference_at(look: int, gaps: Array, clusters: Array) -> Mean:
    """Test a paired difference at this look's level, with the interval widened and p scaled to match."""
    mean = difference_mean(gaps, clusters, level_at(look))
    return replace(mean, p=min(1.0, mean.p * (ALPHA / level_at(look))))


class WaveDecision(NamedTuple):
    behind: dict[str, str]  # Each contender that leaves, and one that is surely ahead of it.
    ending: RaceEnding | None


def decide(
    look: Look,
    scorings: Sequence[Mapping[str, Array]],
    clusters: Array,
    leaking: Collection[str] = (),
    margin: float | None = None,
) -> WaveDecision:
    """Decide which contenders leave after a wave, and whether the run ends.

    Each scoring holds the remaining contenders' scores by question, higher being better and NaN unknown. A
    lead, or a tie within `margin`, must show in every scoring. A system that leaked puts nobody out.
    """
    names = list(scorings[0])
    tests = {
        (a, b): [_paired(look, scores[a] - scores[b], clusters) for scores in scorings]
        for a, b in combinations(names, 2)
    }
    behind: dict[str, str] = {}
    for (a, b), means in tests.items():
        for ahead, other, sign in ((a, b, 1), (b, a, -1)):
            if ahead not in leaking and all(m and m.p < ALPHA and sign * m.value > 0 for m in means):
                behind.setdefault(other, ahead)
    if len(behind) == len(names):  # Pairs that share different questions can beat each other in a circle.
        behind = {}
    if not look.is_early:
        return WaveDecision({}, "no_more_data")
    if len(names) - len(behind) == 1:
        return WaveDecision(behind, "one_left")
    remaining = [mean for pair, means in tests.items() if behind.keys().isdisjoint(pair) for mean in means]
    tied = margin is not None and all(m and -margin <= m.low and m.high <= margin for m in remaining)
    return WaveDecision(behind, "within_margin" if tied else None)


def _paired(look: Look, gaps: Array, clusters: Array) -> Mean | None:
    both = ~np.isnan(gaps)
    return look.difference(gaps[both], clusters[both]) if both.any() else None


@lru_cache(maxsize=256)
def _levels(waves: tuple[int, ...], alpha: float) -> tuple[float, float]:
    """Return the two-sided level of every early look, and that of the last."""
    if len(waves) == 1:
        return alpha, alpha
    spent_early, spent_in_all = _SPENT_WITH_FEW if waves[0] < _FEW else _SPENT

    def bound(spent: float, looks: tuple[int, ...], early: float | None = None) -> float:
        low, high = 1.0, 8.0
        for _ in range(30):
            middle = (low + high) / 2
            crosses = _crossing(looks, early or middle, middle)
            low, high = (middle, high) if crosses > spent else (low, middle)
        return high

    early = bound(spent_early * alpha, waves[:-1])
    last = bound(spent_in_all * alpha, waves, early)
    return 2 * float(ndtr(-early)), 2 * float(ndtr(-last))


def _crossing(looks: Sequence[int], early: float, last: float) -> float:
    """Return the chance that equal systems' z-score crosses its bound at some look (Armitage's recursion)."""
    nodes, weights = _quadrature()
    z = early * nodes
    mass = early * weights * _density(z)  # Of the paths that have not crossed, by their latest z.
    chance = 2 * float(ndtr(-early))
    for before, now in pairwise(looks):
        centre, spread = z * math.sqrt(before / now), math.sqrt(1 - before / now)
        chance += 2 * float(mass @ ndtr((centre - (last if now == looks[-1] else early)) / spread))
        mass = early * weights * (_density((z[:, None] - centre) / spread) @ mass) / spread
    return chance


@lru_cache
def _quadrature() -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(64)


def _density(z: Array) -> Array:
    return np.asarray(np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
