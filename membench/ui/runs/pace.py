"""Estimates a run's remaining time, from each system's progress since it was first seen."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from membench.store.progress import SystemProgress
from membench.store.tables import Run


class ProgressSnapshot(NamedTuple):
    at: float
    systems: Sequence[SystemProgress]


# The first progress seen of each run since it was started or resumed. Counting from zero would credit a
# resume with the work that was done before it.
_first_seen: dict[tuple[str, float | None], ProgressSnapshot] = {}


def time_left(run: Run, systems: Sequence[SystemProgress]) -> float | None:
    now = ProgressSnapshot(time.time(), systems)
    return extrapolate(_first_seen.setdefault((run.id, run.job.started_at), now), now, run.plan.ingestions)


def extrapolate(first: ProgressSnapshot, now: ProgressSnapshot, ingestions: int) -> float | None:
    """Return the seconds until the slowest system is done, or None while an unfinished one has not moved."""
    spans = [0.0]
    for was, system in zip(first.systems, now.systems, strict=True):
        if system.settled >= system.selected:
            continue
        if system.settled > was.settled:
            spans.append((system.selected - system.settled) / (system.settled - was.settled))
        elif was.ingested < system.ingested < ingestions:
            spans.append((ingestions - system.ingested) / (system.ingested - was.ingested))
        else:
            return None
    return max(spans) * (now.at - first.at)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s" if rest else "under 1 s"
