"""Gives each system one score for each question, which is what paired comparisons take."""

import numpy as np

from membench.outcomes.rows import Rows
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array


def failures_as_misses(rows: Rows, name: str | None = None) -> Array:
    """Return each row's headline score, or the named one, as a miss where its system failed or leaked.

    A row that is pending, or lost to an outage, stays NaN: that is no fault of the system.
    """
    name = name or rows.headline
    return np.where(rows.at_fault, float(metric(name).lower_is_better), rows.metrics[name])


def question_means(rows: Rows, scores: Array) -> dict[str, Array]:
    """Return, by system, the mean over repeats for each of `recorded.questions`. NaN is no score."""
    recorded, means = rows.recorded, {}
    for system, own in zip(recorded.systems, rows.of_system, strict=True):
        scored = own[~np.isnan(scores[own])]
        question, size = recorded["question"][scored], len(recorded.questions)
        repeats = np.bincount(question, minlength=size)
        sums = np.bincount(question, scores[scored], minlength=size)
        means[system.name] = sums / np.where(repeats > 0, repeats, np.nan)
    return means


def question_clusters(rows: Rows) -> Array:
    """Return the number of the conversation that each question belongs to."""
    clusters = np.zeros(len(rows.recorded.questions), dtype=int)
    clusters[rows.recorded["question"]] = rows.recorded.cluster
    return clusters
