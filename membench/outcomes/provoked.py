"""Tells reader and judge failures that a system provoked from an outage, by where they fall."""

import numpy as np
from scipy.special import betaln

from membench.scoring.statistics import Array

_CHANCE = 0.01


def fall_on_misses(lost: Array, scored: Array) -> bool:
    """Each has a row's 1 if the system had found the answer, 0 if not, and NaN if that is unknown.

    An outage does not depend on what was found. One that covers only a hard conversation is allowed for
    by asking that the lost rows found at most half as often.
    """
    lost, scored = lost[~np.isnan(lost)], scored[~np.isnan(scored)]
    if not len(lost) or not len(scored) or 2 * lost.mean() > scored.mean():
        return False
    rows, found = len(lost) + len(scored), int(lost.sum() + scored.sum())
    # Fisher's exact test, one-sided. `scipy.stats` takes a second to import.
    as_few = np.arange(max(found - len(scored), 0), int(lost.sum()) + 1)
    ways = _log_choose(len(lost), as_few) + _log_choose(len(scored), found - as_few)
    return bool(np.exp(ways - _log_choose(rows, np.array(found))).sum() < _CHANCE)


def _log_choose(n: int, k: Array) -> Array:
    return np.asarray(-np.log(n + 1) - betaln(n - k + 1, k + 1))
