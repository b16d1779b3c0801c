"""Runs programs within a time limit, and ends those that membench started, on any operating system."""

import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from membench.models.retries.waiting import STOP_POLL_S, raise_if_stopped


def run_program(
    arguments: list[str],
    text: str,
    *,
    timeout_s: float,
    stop: threading.Event | None = None,
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program with `text` as its standard input, and return its status and what it printed.

    Raises OSError or ValueError if it cannot start, TimeoutExpired at the limit, and Cancelled on `stop`.
    """
    stop = stop or threading.Event()
    ended, expired = threading.Event(), threading.Event()
    deadline = time.monotonic() + timeout_s

    def watch() -> None:
        while not ended.wait(STOP_POLL_S) and not stop.is_set():
            if time.monotonic() > deadline:
                expired.set()
                break
        if process.poll() is None:
            kill_tree(process)

    # Files, not pipes: a daemon that the program starts would keep a pipe open for ever.
    with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
        given.write(text.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(arguments, cwd=folder, env=env, stdin=given, stdout=out, stderr=err)
        # A thread, because `wait(timeout)` polls, which would add up to 50 ms to each measured latency.
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            process.wait()
        finally:
            ended.set()
            watcher.join()
        out.seek(0)
        err.seek(0)
        printed, complaint = (file.read().decode("utf-8-sig", errors="replace") for file in (out, err))
    if process.returncode:
        raise_if_stopped(stop)  # Ctrl-C reaches the program too.
        if expired.is_set():
            raise subprocess.TimeoutExpired(arguments[0], timeout_s)
    return subprocess.CompletedProcess(arguments, process.returncode, printed, complaint)


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill a process and then its descendants, in that order so that it cannot start new ones."""
    descendants = _descendants(process.pid)
    process.kill()
    _kill(descendants)
    process.wait()


def kill_descendants(pid: int) -> None:
    _kill(_descendants(pid))


def _descendants(pid: int) -> list[Any]:
    import psutil

    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return []


def _kill(processes: list[Any]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()
