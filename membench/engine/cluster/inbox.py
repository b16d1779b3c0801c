"""Reads a Dask queue with a time limit. Dask's own limit logs a traceback each time that it passes."""

import pickle
import queue
import threading
from contextlib import suppress
from typing import Any


class Inbox:
    def __init__(self, name: str, client: Any) -> None:
        from distributed import Queue

        self._remote = Queue(name, client=client)
        self._arrived: queue.SimpleQueue[bytes | BaseException] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def get(self, timeout_s: float) -> Any:
        """The next message. Raises TimeoutError, or what broke the connection."""
        try:
            arrived = self._arrived.get(timeout=timeout_s)
        except queue.Empty:
            raise TimeoutError from None
        if isinstance(arrived, BaseException):
            raise arrived
        return pickle.loads(arrived)

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            if self._reader.is_alive():
                self._remote.put(b"")
                self._reader.join(5)
            self._remote.close()

    def _read(self) -> None:
        try:
            while message := self._remote.get():
                self._arrived.put(message)
        except BaseException as error:
            self._arrived.put(error)
