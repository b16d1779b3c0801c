"""Limits how many requests one endpoint gets at once, and how often."""

import math
import threading
import time
from collections.abc import Callable

from membench.models.retries.concurrency import ConcurrencySearch
from membench.models.retries.waiting import STOP_POLL_S

_SLOTS_REGAINED_PER_SUCCESS = 0.25


class Throttle:
    def __init__(
        self,
        concurrency: int | None = None,
        requests_per_minute: float | None = None,
        *,
        search: bool = False,
    ) -> None:
        self._search = ConcurrencySearch() if search and concurrency is None else None
        self._sampled: dict[int, float] = {}  # When each thread's request began, if the search wants it.
        self._ceiling = concurrency or math.inf
        self._spacing_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._slots: float = self._ceiling
        self._in_flight = 0
        self._used = False
        self._next_start = 0.0
        self._narrowed_at = -math.inf
        self._freed = threading.Condition()

    @property
    def can_serve(self) -> int:
        """How many requests at once are worth sending, or 0 if that is not known."""
        slots = min(self._slots, self._search.limit if self._search else math.inf)
        return int(slots) if self._used and slots < math.inf else 0

    def acquire(self, check: Callable[[], None]) -> float:
        """Wait for a turn and return when it began. `check` raises to give up waiting."""
        with self._freed:
            while True:
                check()
                now = time.perf_counter()
                if now < self._next_start:
                    self._freed.wait(min(self._next_start - now, STOP_POLL_S))
                elif self._in_flight + 1 > self._slots or (
                    self._search and self._in_flight >= self._search.limit
                ):
                    self._freed.wait(STOP_POLL_S)
                else:
                    self._in_flight += 1
                    self._next_start = now + self._spacing_s
                    self._used = True
                    if self._search and self._search.started(self._in_flight):
                        self._sampled[threading.get_ident()] = now
                    return now

    def release(self, *, succeeded: bool) -> None:
        with self._freed:
            self._in_flight -= 1
            if succeeded:
                self._slots = min(self._slots + _SLOTS_REGAINED_PER_SUCCESS, self._ceiling)
            if self._search and (began := self._sampled.pop(threading.get_ident(), None)) is not None:
                self._search.ended(time.perf_counter() - began if succeeded else None)
            self._freed.notify(2)  # The freed slot, and one that may have been regained.

    def back_off(self, seconds: float, began: float) -> None:
        """Hold every request back, and halve the slots once for each wave of refused requests."""
        with self._freed:
            now = time.perf_counter()
            self._next_start = max(self._next_start, now + seconds)
            if began > self._narrowed_at:
                self._narrowed_at = now
                self._slots = max(min(self._slots, self._in_flight + 1) / 2, 1.0)
