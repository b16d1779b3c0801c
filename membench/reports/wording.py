"""Formats figures as text, alike in the terminal, the dashboard and every export."""

from collections.abc import Sequence
from datetime import UTC, datetime

from membench.reports.model import Estimate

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
