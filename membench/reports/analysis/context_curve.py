"""Derives Found at other sizes of context from a run's one retrieval, and says where the order changes."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from membench.outcomes.by_question import question_clusters, question_means
from membench.outcomes.rows import Rows
from membench.reports.analysis.summary import estimate_of
from membench.reports.model import Disclosure, Estimate, Scorecard
from membench.reports.wording import counted
from membench.scoring.context import curve_sizes
from membench.scoring.statistics import ALPHA, Array, difference_mean, score_mean

_MOSTLY = 0.9  # Of a system's searches must fill a larger context, or it was asked for too few hits to tell.


def found_by_context(rows: Rows, own: Array, disclosure: Disclosure) -> dict[int, Estimate]:
    """Estimate Found at each size of context for one system's rows. It needs one search that filled it."""
    recorded, budget = rows.recorded, disclosure.context_tokens
    told = own[~np.isnan(recorded["fillable_tokens"][own])]
    if not budget or not len(told) or disclosure.agentic:
        return {}
    curve = {}
    for size in curve_sizes(budget):
        if size <= budget or (recorded["fillable_tokens"][told] >= size).mean() >= _MOSTLY:
            mean = score_mean(_found(rows, size)[told], recorded["question"][told], recorded.cluster[told])
            curve[size] = estimate_of(mean, len(told))
    return curve


def order_warnings(card: Scorecard, rows: Rows) -> Iterator[str]:
    """Warn of the best-ranked pair of systems in which each is surely ahead at some size of context."""
    systems = [each for each in card.ranked_systems if each.role == "contender" and each.found_by_context]
    sizes = {size for system in systems for size in system.found_by_context} if len(systems) > 1 else ()
    found = {size: question_means(rows, _found(rows, size)) for size in sizes}
    clusters = question_clusters(rows)
    for a, b in combinations(systems, 2):
        gaps = {}
        for size in sorted(a.found_by_context.keys() & b.found_by_context.keys()):
            gains = found[size][a.name] - found[size][b.name]
            known = ~np.isnan(gains)
            if known.any() and (gap := difference_mean(gains[known], clusters[known])).p < ALPHA:
                gaps[size] = gap.value
        if gaps and min(gaps.values()) < 0 < max(gaps.values()):
            first, second = (
                f"{(a if gaps[size] > 0 else b).name} finds more at {counted(size, 'token')} "
                f"(by {100 * abs(gaps[size]):.1f} points)"
                for size in sorted(end(gaps, key=gaps.__getitem__) for end in (min, max))
            )
            yield (
                f"The order changes with the size of the context: {first}, and {second}. "
                "Run at the size that your agent will use."
            )
            return


def _found(rows: Rows, size: int) -> Array:
    recorded = rows.recorded
    return np.where(np.isnan(recorded["fillable_tokens"]), np.nan, recorded["found_at_tokens"] <= size)
