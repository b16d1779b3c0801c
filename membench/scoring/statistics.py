"""Computes intervals and tests for scores clustered by conversation. `docs/method.md` gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

Array = NDArray[Any]

ALPHA = 0.05
POWER = 0.8
FEW_CLUSTERS = 10  # Coverage is checked by simulation from this many up.
USUAL_DISAGREEMENT = 0.2  # The share of questions that only one of two systems is assumed to get right.
_NO_SPREAD = 1e-12
_FEWEST_DEGREES = 2  # One would make the interval three times as wide, and far too cautious.


class _StudentT(NamedTuple):
    centre: float
    error: float
    freedom: int

    def margin(self, level: float) -> float:
        return self.error * float(stdtrit(self.freedom, 1 - level / 2))

    @property
    def p(self) -> float:
        return 2 * float(stdtr(self.freedom, -abs(self.centre) / self.error))


@dataclass(frozen=True)
class Mean:
    value: float
    low: float
    high: float
    p: float  # Of a true mean of zero.
    error: float
    clusters: int


def score_mean(values: Array, questions: Array, clusters: Array, level: float = ALPHA) -> Mean:
    """Estimate the mean of scores from 0 to 1. `questions` and `clusters` number each row's own."""
    lowest, highest = min(0.0, float(values.min())), max(1.0, float(values.max()))
    return _mean(values, questions, clusters, (lowest, highest), level, 2)


def difference_mean(differences: Array, clusters: Array, level: float = ALPHA) -> Mean:
    """Estimate the mean of paired differences, one for each question."""
    reach = max(1.0, float(np.abs(differences).max()))
    return _mean(differences, np.arange(len(differences)), clusters, (-reach, reach), level, 1)


def _mean(
    values: Array,
    questions: Array,
    clusters: Array,
    ends: tuple[float, float],
    level: float,
    padding: int,
) -> Mean:
    """Estimate a mean with the wider of two intervals: the jackknife's, and one of independent questions."""
    value = float(values.mean())
    question_sums, question_sizes = _totals(values, questions)
    sums, sizes = _totals(values, clusters)
    floor = _padded(value, question_sums / question_sizes, ends, padding)
    estimates = [floor]
    if len(sums) > 1:
        error = jackknife_error((sums.sum() - sums) / (len(values) - sizes))
        freedom = _freedom(sizes)
        # Clusters that agree exactly show no spread, yet are no more numerous for it.
        estimates.append(
            _StudentT(value, error, freedom) if error > _NO_SPREAD else floor._replace(freedom=freedom)
        )
    return Mean(
        value=value,
        low=max(ends[0], min(value, *(each.centre - each.margin(level) for each in estimates))),
        high=min(ends[1], max(value, *(each.centre + each.margin(level) for each in estimates))),
        p=max(each.p for each in estimates),
        error=max(each.error for each in estimates),
        clusters=len(sums),
    )


def _freedom(sizes: Array) -> int:
    """Return one fewer than Kish's effective number of clusters, since a few large ones decide the mean."""
    effective = round(float(sizes.sum() ** 2 / (sizes**2).sum()))
    return min(max(effective - 1, _FEWEST_DEGREES), len(sizes) - 1)


def _totals(values: Array, groups: Array) -> tuple[Array, Array]:
    sizes = np.bincount(groups)
    return np.bincount(groups, values)[sizes > 0], sizes[sizes > 0]


def _padded(value: float, by_question: Array, ends: tuple[float, float], padding: int) -> _StudentT:
    """Add imaginary questions at both ends (Agresti-Coull, Bonett-Price), so that the width is never 0."""
    n = len(by_question)
    size = n + 2 * padding
    centre = (n * value + padding * sum(ends)) / size
    squares = float(((by_question - centre) ** 2).sum()) + padding * sum((end - centre) ** 2 for end in ends)
    return _StudentT(centre, math.sqrt(squares) / size, max(n - 1, 1))


def jackknife_error(leaving_one_out: Array) -> float:
    return math.sqrt((len(leaving_one_out) - 1) * float(leaving_one_out.var()))


def jackknife_margin(leaving_one_out: Array, level: float = ALPHA) -> float:
    """Return half the interval of any statistic, from its values with each cluster left out."""
    if len(leaving_one_out) < 2:
        return 0.0
    return _StudentT(0.0, jackknife_error(leaving_one_out), len(leaving_one_out) - 1).margin(level)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for being tested together, by Holm's method."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted


def data_needed(difference: Mean, comparisons: int) -> float | None:
    """Return how many times the data would show a true gap of this size 4 times in 5. None without a gap."""
    if abs(difference.value) < _NO_SPREAD:
        return None
    critical = float(ndtri(1 - ALPHA / 2 / comparisons))
    factor = ((critical + float(ndtri(POWER))) * difference.error / difference.value) ** 2
    # Guenther's allowance for estimating the spread from few clusters.
    return max(1.5, factor + critical**2 / 2 / difference.clusters)


def smallest_gap(sizes: Sequence[int]) -> float:
    """Return the true gap that conversations with this many questions each would show 4 times in 5."""
    freedom = _freedom(np.array(sizes)) if len(sizes) > 1 else max(sum(sizes) - 1, 1)
    return _errors_to_show(freedom) * math.sqrt(USUAL_DISAGREEMENT / sum(sizes))


def times_to_show(error: float, gap: float) -> float:
    """Return how many times the questions would show this gap 4 times in 5, given ten conversations."""
    return (_errors_to_show(FEW_CLUSTERS - 1) * error / gap) ** 2


def times_for_level(level: float, earlier: float) -> float:
    """Return how many times the questions keep the same chance of showing a gap at a stricter level."""
    now, before = (float(ndtri(1 - each / 2) + ndtri(POWER)) for each in (level, earlier))
    return (now / before) ** 2


def error_of_interval(width: float, questions: int, clusters: int, disagreement: float) -> float:
    """Return the standard error behind a paired interval.

    A few conversations say little about it, so it is at least what the questions' disagreement gives.
    """
    between = width / 2 / float(stdtrit(max(clusters - 1, 1), 1 - ALPHA / 2))
    within = math.sqrt((disagreement * questions + 2) / (questions + 2) ** 2)
    return max(between, min(within, width / 2 / float(ndtri(1 - ALPHA / 2))))


def _errors_to_show(freedom: int) -> float:
    return float(stdtrit(freedom, 1 - ALPHA / 2) + stdtrit(freedom, POWER))
