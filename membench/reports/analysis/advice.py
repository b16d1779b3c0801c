"""Says why a comparison of two systems has no verdict."""

from membench.reports.model import Comparison
from membench.reports.wording import points


def why_undecided(pair: Comparison) -> str:
    if pair.withheld == "leak":
        return "Not called: the one ahead leaked another user's memory."
    if pair.withheld and (gap := pair.failures_as_misses):
        span = f"{points(gap.difference)} ({points(gap.low)} to {points(gap.high)})"
        return f"Not called: with their own failures as misses, the difference is {span}."
    ends = [end for gap in (pair, pair.failures_as_misses or pair) for end in (gap.low, gap.high)]
    if min(ends) > 0 or max(ends) < 0:
        return "Too close to call, once all the pairs that were tested are allowed for."
    return "Too close to call."
