"""Lines up one system's scores in runs that asked the same questions, for the gate and for sweeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from membench.outcomes.by_question import failures_as_misses, question_clusters, question_means
from membench.outcomes.columns import PENDING, WRONG
from membench.outcomes.rows import Rows
from membench.reports.analysis.summary import estimate_of
from membench.reports.model import Estimate
from membench.scoring import statistics
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array


@dataclass(frozen=True)
class QuestionScores:
    """One system in one run. Each array has an entry for each question, in the order of their ids."""

    ids: list[str]
    clusters: Array
    categories: Array
    sign: int  # -1 where a lower score is better.
    scores: Array  # With the system's own failures as misses. NaN where there is no score.
    failed: Array  # It failed or leaked, in some repeat.
    leaked: Array
    pending: Array
    lost: Array  # The judge or the reader failed, which is no fault of the system.

    @classmethod
    def of(cls, rows: Rows, system: str, metric_name: str) -> Self:
        recorded = rows.recorded
        own = rows.of_system[[each.name for each in recorded.systems].index(system)]
        order = sorted(np.unique(recorded["question"]).tolist(), key=lambda at: recorded.questions[at].id)
        lower_is_better = metric(metric_name).lower_is_better
        if metric_name in rows.metrics:
            scores = failures_as_misses(rows, metric_name)
        else:  # As in a run where every search failed.
            scores = np.where(rows.at_fault, float(lower_is_better), np.nan)

        def in_any_repeat(flags: Array) -> Array:
            counts = np.bincount(recorded["question"][own], flags[own], len(recorded.questions))
            return np.asarray(counts[order] > 0)

        pending = rows.outcome == PENDING
        return cls(
            ids=[recorded.questions[at].id for at in order],
            clusters=question_clusters(rows)[order],
            categories=np.array([recorded.questions[at].category for at in order], dtype=object),
            sign=-1 if lower_is_better else 1,
            scores=question_means(rows, scores)[system][order],
            failed=in_any_repeat(rows.at_fault),
            leaked=in_any_repeat(rows.leaked),
            pending=in_any_repeat(pending),
            lost=in_any_repeat((rows.outcome > WRONG) & ~pending & ~rows.at_fault),
        )

    @property
    def lacks_metric(self) -> bool:
        """Whether the system has results but none with a score, as when its hits name no sources."""
        settled = ~(self.failed | self.pending | self.lost)
        return bool(settled.any() and np.isnan(self.scores[settled]).all())

    def estimate(self) -> Estimate | None:
        known = np.flatnonzero(~np.isnan(self.scores))
        if not len(known):
            return None
        mean = statistics.score_mean(self.scores[known], known, self.clusters[known])
        return estimate_of(mean, len(known))

    def gains_over(self, other: Self) -> Array:
        """Return, for each question, how much better this system scored than `other`."""
        return np.asarray(self.sign * (self.scores - other.scores))


def mean_gain(gains: Array, clusters: Array) -> statistics.Mean | None:
    """Return the mean gain, with its 95% interval, over the questions that have one."""
    known = ~np.isnan(gains)
    return statistics.difference_mean(gains[known], clusters[known]) if known.any() else None


def headline_metric(runs: Sequence[Rows]) -> str:
    """Return the headline metric of the first run that has any result."""
    return next((rows for rows in runs if rows.recorded.done.any()), runs[0]).headline
