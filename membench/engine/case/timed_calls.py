"""Limits the time of calls into one adapter instance, even if its SDK hangs."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from membench.errors import CallFailed

T = TypeVar("T")


class Caller:
    """Calls an adapter, on one thread unless it is thread-safe, as SQLite handles and event loops need."""

    def __init__(self, *, thread_safe: bool) -> None:
        self._thread_safe = thread_safe
        self._turn = threading.Lock()
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._previous: Future[Any] | None = None
        self._stuck = False
        if not thread_safe:
            threading.Thread(target=self._serve, name="adapter", daemon=True).start()

    def call(self, function: Callable[[], T], *, timeout_s: float, what: str) -> T:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            except BaseException as error:  # An SDK's sys.exit, or asyncio's cancellation.
                future.set_exception(CallFailed(f"{what} ended with {error!r}."))

        if self._thread_safe:
            threading.Thread(target=run, name="adapter", daemon=True).start()
            return _result(future, timeout_s, what)
        with self._turn:
            # A call that timed out gets as long again to return, once, before the instance is given up.
            if self._previous and not self._previous.done():
                self._stuck = self._stuck or not wait([self._previous], timeout_s).done
            if self._stuck and self._previous and not self._previous.done():
                raise CallFailed(f"{what} was not tried: an earlier call to this memory never returned.")
            self._previous, self._stuck = future, False
            self._calls.put(run)
            return _result(future, timeout_s, what)

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()


def _result(future: "Future[T]", timeout_s: float, what: str) -> T:
    if not wait([future], timeout_s).done:
        raise CallFailed(f"{what} timed out after {timeout_s:g} s.")
    return future.result()
