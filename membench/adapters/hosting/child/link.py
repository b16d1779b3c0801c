"""Sends replies to the engine, and asks it for the services behind an adapter's context."""

import itertools
import queue
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import IO, Any

from membench.adapters.hosting.wire import encode, unpack_error

# The seconds that the current adapter call has spent on messages to the engine, which latency leaves out.
transport_s: ContextVar[list[float]] = ContextVar("transport_s")


class Link:
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._awaited: dict[int, queue.SimpleQueue[list[Any]]] = {}

    def send(self, *message: Any) -> None:
        line = encode(*message)
        with self._sending:
            self._output.write(line)
            self._output.flush()

    def deliver(self, kind: str, number: int, body: list[Any]) -> None:
        if inbox := self._awaited.get(number):
            inbox.put([kind, *body])

    def ask(
        self, instance: int, service: str, *arguments: Any, callback: Callable[[Any], Any] | None = None
    ) -> Any:
        """Ask the engine for a service, and return its reply.

        Before it replies, the engine may have `callback` run on this thread any number of times.
        """
        number, began, called_back_s = next(self._numbers), time.perf_counter(), 0.0
        inbox = self._awaited[number] = queue.SimpleQueue()
        try:
            self.send("ask", number, instance, service, arguments)
            while (message := inbox.get())[0] == "call back":
                assert callback
                called_at = time.perf_counter()
                outcome = callback(message[1])
                called_back_s += time.perf_counter() - called_at
                self.send("called back", number, outcome)
        except BaseException:
            self.send("called back", number, {"error": ["CallFailed", "The call was abandoned.", ""]})
            raise
        finally:
            del self._awaited[number]
        kind, value, served_s = message
        transport_s.get([]).append(max(time.perf_counter() - began - called_back_s - served_s, 0.0))
        if kind == "refused":
            raise unpack_error(value)
        return value
