"""Sends a worker process's progress and results to its supervisor, and receives its stop signal."""

import pickle
import threading
import time
from typing import IO, Any

_PROGRESS_EVERY_S = 0.1


class SupervisorChannel:
    def __init__(self, commands: IO[bytes], events: IO[bytes]) -> None:
        self.stop = threading.Event()
        self.orphaned = False  # The supervisor is gone, so the run is interrupted rather than cancelled.
        self.run_ids: list[str] = []
        self._commands = commands
        self._events = events
        self._sending = threading.Lock()
        self._reported_at = 0.0

    def progress(self, task: str, done: int, total: int | None) -> None:
        if done == total or time.monotonic() - self._reported_at > _PROGRESS_EVERY_S:
            self._reported_at = time.monotonic()
            self.send("progress", (task, done, total))

    def started(self, run_ids: list[str]) -> None:
        self.run_ids = run_ids
        self.send("started", run_ids)

    def send(self, kind: str, value: Any) -> None:
        message = pickle.dumps((kind, value))
        with self._sending:
            try:
                self._events.write(message)
                self._events.flush()
            except OSError:
                self.orphaned = True
                self.stop.set()

    def wait_for_stop(self) -> None:
        """A byte means cancel. The pipe closes by itself when the supervisor dies, even by `kill -9`."""
        self.orphaned = not self._commands.read(1)
        self.stop.set()
