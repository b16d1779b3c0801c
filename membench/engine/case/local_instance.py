"""Calls a built-in baseline or control, which is thread-safe and lives in the engine's own process."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

from membench.adapters.hosting.calls import call_method, checked_result, hooks_of
from membench.adapters.system import ResolvedSystem
from membench.errors import CallFailed


class LocalInstance:
    """Offers what a `HostedInstance` does."""

    lost = False

    def __init__(self, system: ResolvedSystem) -> None:
        self._system = system
        self._adapter: Any = None

    def call(
        self, method: str, arguments: Sequence[Any], most_hits: int | None, what: str, timeout_s: float
    ) -> tuple[Any, float]:
        """The checked result, and the seconds that it took."""
        if method == "create":
            self._adapter = self._system.create()
            return hooks_of(self._adapter), 0.0

        def timed() -> tuple[Any, float]:
            began = time.perf_counter()
            value = checked_result(method, call_method(self._adapter, method, arguments), most_hits)
            return value, time.perf_counter() - began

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
