"""Decides whether failures of the reader or judge were an outage, or were provoked by a system."""

import numpy as np
from scipy.special import betaln

from membench.scoring.statistics import Array

_CHANCE = 0.01


def fall_on_misses(lost: Array, scored: Array) -> bool:
    """Say whether the rows lost to the reader or judge are mostly those where the system had missed.

    `lost` and `scored` hold, for each row, 1 if the system had found the answer, 0 if not, and NaN if
    unknown. An outage does not depend on what was found. To allow for one that covers only a hard
    conversation, the lost rows must have found the answer at most half as often.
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
