"""Formats figures as text, alike in the terminal, the dashboard and every export."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from membench.reports.model import Comparison, Estimate

ABSENT = "–"


def points(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{points(fraction)}%"


def with_interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return ABSENT
    return f"{percent(estimate.value)} ({points(estimate.low)}–{points(estimate.high)})"


def with_n(estimate: Estimate | None) -> str:
    return ABSENT if estimate is None else f"{with_interval(estimate)} n={estimate.n:,}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def seconds(duration: float) -> str:
    if duration >= 1:
        return f"{duration:,.1f} s"
    return f"{1000 * duration:.{0 if duration >= 0.01 else 1}f} ms"


def timestamp(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).isoformat(timespec="seconds")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def more_data(close: Sequence[Comparison]) -> str:
    """What it would take to settle the hardest of these comparisons."""
    hardest = max(close, key=lambda each: each.data_needed or math.inf)
    if hardest.data_needed is None:
        return "With no gap, there is no telling how much data would settle it."
    if hardest.data_needed > 100:
        return "A gap this small would take over 100 times the data to settle."
    times = f"{hardest.data_needed:.{0 if hardest.data_needed >= 3 else 1}f}"
    cases = counted(math.ceil(hardest.data_needed * hardest.clusters), "conversation")
    return f"About {times} times the data ({cases}) would settle it."
