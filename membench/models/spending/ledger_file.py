"""Keeps the most that a job can have spent in a small file, which outlives a kill or a power cut.

The exact amount is written before each call, which is enough to outlive the process. Waiting for the
disk each time would slow a fast endpoint by a fifth, so only a ceiling somewhat above it is synced.
After a restart of the machine, the ceiling is what counts.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_WIDTH = 80  # The amounts are overwritten in place, so a full disk cannot refuse them.
_BOOT_DRIFT_S = 5  # A clock correction moves the reported boot time.
_sync = getattr(os, "fdatasync", os.fsync)


class Liability(NamedTuple):
    usd: float  # What was spent, plus the worst case of every call that was not settled.
    accounts: list[str]  # Whose spending that is.


def read_liability(path: Path) -> Liability | None:
    """Read the most that a job can have spent from its file, or None if there is no such file."""
    try:
        exact, ceiling, booted, *accounts = path.read_text(encoding="ascii").split()
        restarted = abs(float(booted) - _boot_time()) > _BOOT_DRIFT_S
        return Liability(float(ceiling if restarted else exact), accounts)
    except (FileNotFoundError, ValueError):
        return None


class LedgerFile:
    """Writes `liability()` to `path`, with a ceiling that is raised by `step_usd` at a time."""

    def __init__(
        self, path: Path, accounts: Sequence[str], liability: Callable[[], float], step_usd: float
    ) -> None:
        self._liability, self._step_usd = liability, step_usd
        self._ceiling_usd, self._booted = liability(), _boot_time()
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._file = path.open("r+b", buffering=0)
        try:
            self._write(self._ceiling_usd, self._ceiling_usd, f"\n{' '.join(accounts)}\n")
            self._file.truncate()
            os.fsync(self._file.fileno())
        except OSError:
            self._file.close()
            raise
        _sync_folder(path.parent)

    def commit(self) -> None:
        """Write the current liability, so that neither a kill nor a power cut can lose it."""
        with self._lock:
            if self._file.closed:
                return
            if (usd := self._liability()) <= self._ceiling_usd:
                self._write(usd, self._ceiling_usd)
            else:
                self._write(usd, usd + self._step_usd)
                _sync(self._file.fileno())
                self._ceiling_usd = usd + self._step_usd

    def lower(self) -> None:
        """Write the liability after a call has settled, unless another thread is writing.

        Skipping a write is safe, since the file then only overstates the liability.
        """
        if self._lock.acquire(blocking=False):
            try:
                with suppress(OSError, ValueError):
                    self._write(self._liability(), self._ceiling_usd)
            finally:
                self._lock.release()

    def close(self) -> None:
        with self._lock, suppress(OSError, ValueError), self._file:
            usd = self._liability()
            self._write(usd, usd)

    def _write(self, usd: float, ceiling_usd: float, rest: str = "") -> None:
        data = (f"{usd!r} {ceiling_usd!r} {self._booted:.0f}".ljust(_WIDTH) + rest).encode("ascii")
        self._file.seek(0)
        if self._file.write(data) != len(data):
            raise OSError("the write was cut short")


def _boot_time() -> float:
    import psutil

    return float(psutil.boot_time())


def _sync_folder(folder: Path) -> None:
    """Sync a folder, so that a new file in it outlives a power cut. Windows cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
