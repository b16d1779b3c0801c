"""Decides how many more threads `--workers 0` adds for calls to the reader and the judge."""

import time
from collections.abc import Callable

_SAMPLE_S = 0.25
_BUSY_SHARE_OF_A_CORE = 0.5


class ExtraWorkers:
    """Gives as many threads as the endpoints can serve, or with `spare_cpu` fewer while CPU is short.

    A search that is timed by the clock in this process would otherwise wait for the interpreter.
    """

    def __init__(self, endpoints_can_serve: Callable[[], int], *, spare_cpu: bool) -> None:
        self._endpoints_can_serve, self._spare_cpu = endpoints_can_serve, spare_cpu
        self._most = 0
        self._sampled = time.perf_counter(), time.process_time()

    def __call__(self) -> int:
        wanted = self._endpoints_can_serve()
        if not self._spare_cpu:
            return wanted
        now = time.perf_counter(), time.process_time()
        elapsed, worked = now[0] - self._sampled[0], now[1] - self._sampled[1]
        if elapsed >= _SAMPLE_S:
            busy = worked > _BUSY_SHARE_OF_A_CORE * elapsed
            self._most = min(self._most * 3 // 4 if busy else self._most * 3 // 2 + 4, wanted)
            self._sampled = now
        return self._most
