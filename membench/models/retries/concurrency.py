"""Finds how many requests an endpoint can serve at once, from how its latency answers to more or fewer."""

import math

_FIRST, _FEWEST, _MOST = 4, 2, 128
_FIRST_STEP, _LATER_STEP = 2.0, 1.4
_SMALLEST_SAMPLE = 8
# Latency grows as the limit to this power: 0 on a server with room, and 1 on one that only queues.
_QUEUEING = 0.6


class ConcurrencySearch:
    """Raises the limit while latency stays level, and lowers it while latency follows it.

    Only neighbouring samples are compared, so longer prompts or a slower hour do not look like a queue.
    The caller holds a lock.
    """

    def __init__(self) -> None:
        self.limit = _FIRST
        self._step = _FIRST_STEP
        self._reached = False
        self._previous: tuple[int, float] | None = None  # A limit, and the mean log latency under it.
        self._new_sample()

    def started(self, in_flight: int) -> bool:
        """Count a request that starts, and return whether its latency joins the sample."""
        self._reached = self._reached or in_flight >= self.limit
        if not self._reached or not self._wanted:
            return False
        self._wanted -= 1
        self._open += 1
        return True

    def ended(self, seconds: float | None) -> None:
        """Add a sampled request's latency, which is None if the request failed."""
        self._open -= 1
        if seconds:
            self._logs.append(math.log(seconds))
        else:
            self._failures += 1
        if not self._wanted and not self._open:
            self._move()

    def _move(self) -> None:
        if self._failures > len(self._logs) / 4:
            lower, self._previous = True, None
        else:
            latency = sum(self._logs) / len(self._logs)
            limit, before = self._previous or (self.limit, latency)
            if limit == self.limit:  # The first sample, or one at a bound, which is then tested again.
                lower = limit == _MOST
            else:
                lower = (latency - before) / math.log(self.limit / limit) > _QUEUEING
            self._previous = self.limit, latency
        if lower:
            self._step = _LATER_STEP
        self.limit = min(max(round(self.limit * self._step ** (-1 if lower else 1)), _FEWEST), _MOST)
        self._new_sample()

    def _new_sample(self) -> None:
        self._wanted, self._open, self._failures = max(self.limit, _SMALLEST_SAMPLE), 0, 0
        self._logs: list[float] = []
        self._reached = False  # Latency says nothing about a limit that is not in use.
