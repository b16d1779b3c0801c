"""LAFS: the best accuracy within a latency budget, averaged over log-uniform budgets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

FASTEST_S = 1.0
SLOWEST_S = 200.0


class OperatingPoint(NamedTuple):
    """One system's accuracy and latency."""

    system: str
    accuracy: float  # A fraction; the leaderboard shows percentage points.
    seconds: float


# The leaderboard's reference systems, by tier.
REFERENCE = {
    "small": (
        OperatingPoint("RAG, slices and notes", 0.510, 0.2),
        OperatingPoint("AgentRunbook-R", 0.586, 26.9),
        OperatingPoint("AgentRunbook-C", 0.749, 108.3),
        OperatingPoint("Codex", 0.699, 177.2),
    ),
    "medium": (
        OperatingPoint("RAG, slices and notes", 0.459, 0.3),
        OperatingPoint("AgentRunbook-R", 0.570, 25.8),
        OperatingPoint("AgentRunbook-C", 0.701, 139.9),
        OperatingPoint("Codex", 0.687, 185.8),
    ),
}


def lafs(points: Sequence[OperatingPoint]) -> float:
    """Each rise in the best accuracy counts for the share of budgets that can afford it."""
    best = total = 0.0
    for point in sorted(points, key=lambda point: point.seconds):
        if point.accuracy > best and point.seconds < SLOWEST_S:
            total += (point.accuracy - best) * math.log(SLOWEST_S / max(point.seconds, FASTEST_S))
            best = point.accuracy
    return total / math.log(SLOWEST_S / FASTEST_S)


def lafs_gain(tier: str, points: Sequence[OperatingPoint]) -> float:
    return max(0.0, lafs([*REFERENCE[tier], *points]) - lafs(REFERENCE[tier]))
