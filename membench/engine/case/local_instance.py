"""Calls a built-in baseline or control, which is thread-safe and lives in the engine's own process."""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

from membench.adapters.hosting.calls import call_method, checked_result, hooks_of
from membench.adapters.system import ResolvedSystem
from membench.errors import CallFailed

# A thread's own CPU time leaves out its waits for the interpreter. Windows counts it too coarsely.
_computing_time = time.perf_counter if os.name == "nt" else time.thread_time


class LocalInstance:
    """A built-in adapter in the engine's own process, with the same interface as `HostedInstance`."""

    lost = False

    def __init__(self, system: ResolvedSystem) -> None:
        self._system = system
        self._adapter: Any = None

    def call(
        self, method: str, arguments: Sequence[Any], most_hits: int | None, what: str, timeout_s: float
    ) -> tuple[Any, float]:
        """Call one of the adapter's methods, and return its checked result and the seconds taken."""
        if method == "create":
            self._adapter = self._system.create()
            return hooks_of(self._adapter), 0.0

        clock = _computing_time if self._system.traits.plain_computation else time.perf_counter

        def timed() -> tuple[Any, float]:
            began = clock()
            value = call_method(self._adapter, method, arguments)
            # A plain baseline only repeats the data, and checking its hits would cost more than the search.
            if not (method == "search" and self._system.traits.plain_computation):
                value = checked_result(method, value, most_hits)
            return value, clock() - began

        if self._system.traits.plain_computation:
            return timed()
        future: Future[tuple[Any, float]] = Future()

        def run() -> None:
            try:
                future.set_result(timed())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="adapter", daemon=True).start()
        if not wait([future], timeout_s).done:
            raise CallFailed(f"{what} timed out after {timeout_s:g} s.")
        return future.result()

    def release(self) -> None:
        self._adapter = None
