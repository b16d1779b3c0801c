"""Measures the memory and CPU time of a system's process, with the programs that it starts."""

import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

_SCAN_EVERY_S = 1.0  # Finding a process's children means reading every process of the machine.


class UsageMeter:
    def __init__(self, pid: int) -> None:
        self.cpu_s = 0.0
        self.peak_bytes = 0
        self._process = psutil.Process(pid)
        self._children: list[psutil.Process] = []
        self._scanned_at = 0.0
        self._lock = threading.Lock()

    def sample_if_due(self) -> None:
        if time.monotonic() - self._scanned_at > _SCAN_EVERY_S:
            self.sample(scan=True)

    def sample(self, *, scan: bool = False) -> None:
        with self._lock:
            if scan:
                self._scanned_at = time.monotonic()
                with suppress(psutil.Error):
                    running = [child for child in self._children if child.is_running()]
                    self._children = list({*running, *self._process.children(recursive=True)})
            cpu_s, held = 0.0, 0
            for process in (self._process, *self._children):
                with suppress(psutil.Error):
                    cpu_s += sum(process.cpu_times()[:4])  # Its own, and that of children that have ended.
                    held += _peak_bytes(process)
            self.cpu_s, self.peak_bytes = max(self.cpu_s, cpu_s), max(self.peak_bytes, held)

    def kill_children(self) -> None:
        """Kill the child processes seen so far, which reaches even those that left the process group."""
        for child in self._children:
            with suppress(psutil.Error):
                child.kill()


def _peak_bytes(process: psutil.Process) -> int:
    """Return the process's peak memory on Linux and Windows, and its present memory elsewhere."""
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_bytes()):
            return int(found[1]) * 1024
    memory = process.memory_info()
    return int(getattr(memory, "peak_wset", memory.rss))
