"""Says why a comparison is undecided, and what the user can really do to settle it."""

import math
import re
from collections.abc import Sequence

from membench.reports.model import Comparison, Disclosure
from membench.reports.wording import counted, points

_HOPELESS = 100  # Times the data.
_PART_USED = re.compile(r": (\d[\d,]{0,14}) of (\d[\d,]{0,14}) (questions|cases)$")


def why_undecided(pair: Comparison, disclosure: Disclosure) -> str:
    if pair.withheld == "leak":
        return "Not called: the one ahead leaked another user's memory."
    if pair.withheld and (gap := pair.failures_as_misses):
        span = f"{points(gap.difference)} ({points(gap.low)} to {points(gap.high)})"
        return f"Not called: with their own failures as misses, the difference is {span}."
    return f"Too close to call. {more_data([pair], disclosure)}"


def more_data(close: Sequence[Comparison], disclosure: Disclosure, *, unlimited: bool = False) -> str:
    """What it would take to settle the hardest of these comparisons, within what the data set holds."""
    hardest = max(close, key=lambda each: each.data_needed or math.inf)
    race = disclosure.race
    if race and hardest.waves and hardest.waves[-1].conversations < len(race.order):
        return "The full run may settle it."
    needed = hardest.data_needed
    asked, questions = _part_used(disclosure, "questions")
    used, cases = _part_used(disclosure, "cases")
    if needed is None or needed > _HOPELESS:
        if asked < questions:
            return f"A higher limit may show a gap: {asked:,} of {questions:,} questions were asked."
        if needed is None:
            return "With no gap, there is no telling how much data would settle it."
        return f"A gap this small would take over {_HOPELESS} times the data to settle."
    times = f"About {needed:.{0 if needed >= 3 else 1}f} times the data"
    if needed * asked <= questions:
        return f"{times} would settle it: raise the limit to {math.ceil(needed * asked):,} questions."
    if used < cases:
        wanted = math.ceil(needed * used * asked / questions)
        step = f"{'remove the limit and ' * (asked < questions)}use {min(wanted, cases):,} conversations"
        return f"{times} would settle it: {step}{', though that may be too few' * (wanted > cases)}."
    if asked < questions:
        return f"{times} would settle it: raise the limit, though all {questions:,} may be too few."
    if not unlimited and (
        disclosure.dataset.pinned or disclosure.dataset.differs_from_pin or disclosure.smoke
    ):
        return f"{times} would settle it, which is more than there is. Choose by cost or speed."
    return f"{times} ({counted(math.ceil(needed * hardest.clusters), 'conversation')}) would settle it."


def _part_used(disclosure: Disclosure, unit: str) -> tuple[int, int]:
    """How many questions or cases the run took, and of how many. (1, 1) if it took them all."""
    found = [match for text in disclosure.narrowed if (match := _PART_USED.search(text)) and match[3] == unit]
    if not found:
        return 1, 1
    return max(1, int(found[-1][1].replace(",", ""))), max(1, int(found[0][2].replace(",", "")))
