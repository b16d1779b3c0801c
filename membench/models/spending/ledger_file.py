"""Keeps the most that a job can have spent in a small file, which outlives a kill or a power cut."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_WIDTH = 32  # The amount is overwritten in place, so a full disk cannot refuse it.
_sync = getattr(os, "fdatasync", os.fsync)


class Liability(NamedTuple):
    usd: float  # What was spent, plus the worst case of every call that was not settled.
    accounts: list[str]  # Whose spending that is.


def read_liability(path: Path) -> Liability | None:
    """None if no call was ever recorded there."""
    try:
        usd, *accounts = path.read_text(encoding="ascii").split()
        return Liability(float(usd), accounts)
    except (FileNotFoundError, ValueError):
        return None


class LedgerFile:
    """Writes `liability()` to `path`. Threads that wait at the same moment share one disk sync."""

    def __init__(self, path: Path, accounts: Sequence[str], liability: Callable[[], float]) -> None:
        self._liability = liability
        self._lock = threading.Lock()
        self._syncs_begun = self._last_synced = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._file = path.open("r+b", buffering=0)
        try:
            self._write(f"\n{' '.join(accounts)}\n")
            self._file.truncate()
            os.fsync(self._file.fileno())
        except OSError:
            self._file.close()
            raise
        _sync_folder(path.parent)

    def commit(self) -> None:
        """Return once the liability, as of this call or later, is on disk."""
        begun_before = self._syncs_begun
        with self._lock:
            if self._last_synced <= begun_before and not self._file.closed:
                self._syncs_begun += 1
                self._write()
                _sync(self._file.fileno())
                self._last_synced = self._syncs_begun

    def lower(self) -> None:
        """Note a settlement, if that takes no waiting. Missing one only overstates the liability."""
        if self._lock.acquire(blocking=False):
            try:
                with suppress(OSError, ValueError):
                    self._write()
            finally:
                self._lock.release()

    def close(self) -> None:
        with self._lock, suppress(OSError, ValueError), self._file:
            self._write()

    def _write(self, rest: str = "") -> None:
        data = f"{self._liability()!r:<{_WIDTH}}{rest}".encode("ascii")
        self._file.seek(0)
        if self._file.write(data) != len(data):
            raise OSError("the write was cut short")


def _sync_folder(folder: Path) -> None:
    """A new file's name is durable only once its folder is. Windows cannot open a folder, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
