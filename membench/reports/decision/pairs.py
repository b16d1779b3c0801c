"""Says what a scorecard shows about two systems: which is ahead, nearly as good, cheaper or faster."""

from collections.abc import Mapping
from typing import NamedTuple

from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.bill import MonthlyBill
from membench.reports.model import Comparison, Scorecard

CHEAPER_SHARE, CHEAPER_USD = 0.1, 1.0
FASTER_SHARE, FASTER_S, FEWEST_SEARCHES = 0.25, 0.5, 20


class Lead(NamedTuple):
    """How much better one system scored than another, with their own failures as misses."""

    difference: float
    at_worst: float  # The low end of the 95% interval, with and without the failures.
    comparison: Comparison


class Pairs:
    def __init__(self, card: Scorecard, bills: Mapping[str, MonthlyBill], assumptions: Assumptions) -> None:
        self._card, self.bills = card, bills
        self.tolerance = tolerance_of(card, assumptions) / 100
        self._leads: dict[tuple[str, str], Lead] = {}
        better = card.headline.sign
        for pair in (*card.comparisons, *card.control_comparisons):
            strict = pair.failures_as_misses or pair
            for names, sign in (((pair.a, pair.b), better), ((pair.b, pair.a), -better)):
                ends = (sign * end for gap in (pair, strict) for end in (gap.low, gap.high))
                self._leads[names] = Lead(sign * strict.difference, min(ends), pair)

    def gap(self, one: str, other: str) -> Lead | None:
        """Return the lead of `one` over `other`, or None if they share no scored question."""
        return self._leads.get((one, other))

    def ahead(self, one: str, other: str) -> bool:
        return (lead := self.gap(one, other)) is not None and lead.at_worst > 0

    def nearly_as_good(self, one: str, other: str) -> bool:
        return (lead := self.gap(one, other)) is not None and lead.at_worst >= -self.tolerance

    def beats(self, one: str, other: str) -> bool:
        """Whether `one` is the better choice of the two."""
        if self.better_deal(one, other):
            return self.nearly_as_good(one, other)
        return self.ahead(one, other) and not (
            self.better_deal(other, one) and self.nearly_as_good(other, one)
        )

    def better_deal(self, one: str, other: str) -> bool:
        """Whether `one` is clearly cheaper or, where both bills are known and alike, clearly faster."""
        priced = self.bills[one].usd is not None and self.bills[other].usd is not None
        return self.cheaper(one, other) or (
            priced and not self.cheaper(other, one) and self._faster(one, other)
        )

    def cheaper(self, one: str, other: str) -> bool:
        """Whether `one` is clearly cheaper. The other's bill may be partly unknown, which only adds to it."""
        ours, theirs = self.bills[one], self.bills[other]
        if ours.usd is None:
            return False
        most, least = ours.usd + ours.error_usd, theirs.known_usd - theirs.error_usd
        return least - most >= max(CHEAPER_USD, CHEAPER_SHARE * least)

    def _faster(self, one: str, other: str) -> bool:
        first, second = self._card.system(one), self._card.system(other)
        # Separate runs had other machines and loads. The whole history spends its time in the reader.
        if self._card.disclosure.spec is None or first.exempt or second.exempt:
            return False
        ours, theirs = first.latency.get("search"), second.latency.get("search")
        if ours is None or theirs is None or min(ours.n, theirs.n) < FEWEST_SEARCHES:
            return False
        return ours.p75 < theirs.p25 and theirs.p95 - ours.p95 >= max(FASTER_S, FASTER_SHARE * theirs.p95)


def tolerance_of(card: Scorecard, assumptions: Assumptions) -> float:
    """Return the tolerance in points. The `--margin` that a run was given stands in for the default."""
    race = card.disclosure.race
    if race and race.margin and assumptions.tolerance == Assumptions().tolerance:
        return 100 * race.margin
    return assumptions.tolerance
