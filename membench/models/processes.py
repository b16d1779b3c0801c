"""Ends the programs that membench started, on any operating system."""

import subprocess
from contextlib import suppress
from typing import Any


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    """The parent dies first, so that it cannot replace a child."""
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
