"""Formats figures as text, alike in the terminal, the dashboard and every export."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from membench.errors import AT_THE_CAP
from membench.reports.model import Estimate

ABSENT = "–"
FOUND_TESTS = {
    "content": "the answer's words in the text shown",
    "ids": "the ids that hits name, as before membench 0.3",
}
_CATEGORY_NAMES = {
    "single_hop": "One fact",
    "multi_hop": "Several facts",
    "temporal": "Dates and times",
    "open_domain": "Needs general knowledge",
    "adversarial": "Trick question",
    "abstention": "Should decline",
    "single-session-user": "Said by the user",
    "single-session-assistant": "Said by the assistant",
    "single-session-preference": "A preference",
    "multi-session": "Several sessions",
}
_IDENTIFIER = re.compile(r"[a-z]+(?:[_-][a-z]+)*")
_CODE = r"`((?:membench|python|dask|uv) [^`]+|--[a-z][^`]*|[A-Z_]{4,}(?:=[^`]*)?|\w+=[^`]*)`"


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


def category_name(category: str) -> str:
    """Return a category's name in plain words, for display. One that is no identifier stays as typed."""
    if not _IDENTIFIER.fullmatch(category):
        return category
    return _CATEGORY_NAMES.get(category) or re.sub("[_-]", " ", category).capitalize()


def stop_cause(state: str, reason: str | None) -> str:
    """Return why a job stopped, to follow its state. It is empty where the state says it all."""
    return "" if state == "cancelled" else reason or ""


def resume_command(run_id: str, stop_reason: str | None) -> str:
    """Return the command that carries a run on. One that reached its budget needs a higher one."""
    return f"membench resume {run_id}" + " --budget USD" * (AT_THE_CAP in (stop_reason or ""))


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.001:  # Two significant digits, so that no cost reads as nothing.
        places = 1 - math.floor(math.log10(amount))
        return f"${amount:.{places}f}".rstrip("0") if amount >= 1e-6 else "<$0.000001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def seconds(duration: float) -> str:
    if duration >= 1:
        return f"{duration:,.1f} s"
    return f"{1000 * duration:.{0 if duration >= 0.01 else 1}f} ms"


def timestamp(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).isoformat(timespec="seconds")


def counted(number: int, one: str, several: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def calls_and_cost(calls: int, cost_usd: float | None) -> str:
    cost = "at an unknown price" if cost_usd is None else f"for {dollars(cost_usd)}"
    return f"{counted(calls, 'model call')}, {cost}."


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def code_spans(message: str, literal: Iterable[str] = ()) -> list[tuple[str, bool]]:
    """Split a message into pieces, each marked as code or not. A text in `literal` is never code."""
    quoted = sorted((re.escape(text) for text in literal if "`" in text), key=len, reverse=True)
    pieces, start = [], 0
    for found in re.finditer("|".join([*quoted, _CODE]), message):
        if found[1]:
            pieces += [(message[start : found.start()], False), (found[1], True)]
            start = found.end()
    return [*pieces, (message[start:], False)]
