"""Fits one search's hits into contexts of any size, and finds the smallest that holds the evidence."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

from membench.models.tokens import truncate_to_tokens
from membench.records import Hit
from membench.scoring.content import Sought
from membench.scoring.context import context_sizes

SMALLEST_HIT_TOKENS = 10  # A short fact with its rank.


class Fitting:
    """Works out how many hits fit a context. The next is shortened with `fill`, or if it is the first."""

    def __init__(self, hits: Sequence[Hit], *, fill: bool, largest: int) -> None:
        self._hits, self._fill = hits, fill
        self._sizes: list[int] = []
        for size in context_sizes(hits, grouped=fill):
            self._sizes.append(size)
            if size > largest:
                break
        self.reach = min(self._sizes[-1], largest) if hits else 0  # How large a context the hits can fill.

    def within(self, size: int) -> tuple[int, str | None]:
        """How many hits fit whole, and what fits of the next one's text."""
        whole = bisect_right(self._sizes, size)
        if whole == len(self._hits) or (whole and not self._fill):
            return whole, None
        last = self._hits[whole]
        *_, taken = context_sizes([*self._hits[:whole], replace(last, text="")], grouped=self._fill)
        worth_showing = size - taken >= (SMALLEST_HIT_TOKENS if whole else 1)
        return whole, truncate_to_tokens(last.text, size - taken) if worth_showing else None

    def smallest_finding(self, sought: Sought, sizes: Iterable[int], hidden: Sequence[bool]) -> int | None:
        """The first of `sizes` that shows the evidence. A `hidden` hit takes room and shows nothing."""
        count = len(self._sizes)
        texts = ["" if hide else hit.text for hit, hide in zip(self._hits[:count], hidden, strict=False)]
        if (needed := sought.found_at(texts)) is None:
            return None
        for size in sizes:
            whole = bisect_right(self._sizes, size)
            if whole >= needed:
                return size
            if whole == needed - 1 and sought.found_in([*texts[:whole], self.within(size)[1] or ""]):
                return size
        return None
