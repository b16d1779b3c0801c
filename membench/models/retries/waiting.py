"""Waits that end when the run is told to stop, and the clock that keeps them out of latencies."""

import threading
import time

from membench.errors import Cancelled

STOP_POLL_S = 0.05  # For waits that cannot also wait on the stop event.


def raise_if_stopped(stop: threading.Event) -> None:
    if stop.is_set():
        raise Cancelled("The run was cancelled.")


def sleep(stop: threading.Event, seconds: float) -> None:
    stop.wait(seconds)
    raise_if_stopped(stop)


class WaitClock:
    """Measures waiting time. It runs while any thread is inside it, so overlapping waits count once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting = 0
        self._since = 0.0
        self._total_s = 0.0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._total_s + (time.perf_counter() - self._since if self._waiting else 0.0)

    def __enter__(self) -> None:
        with self._lock:
            if not self._waiting:
                self._since = time.perf_counter()
            self._waiting += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._waiting -= 1
            if not self._waiting:
                self._total_s += time.perf_counter() - self._since
