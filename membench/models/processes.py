"""Ends the programs that membench started, on any operating system."""

import subprocess
from collections.abc import Callable
from contextlib import suppress


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    kill_descendants(process.pid, first=process.kill)
    process.wait()


def kill_descendants(pid: int, *, first: Callable[[], None] = lambda: None) -> None:
    """`first` runs once they are listed. If it ends their parent, none of them can be replaced."""
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    first()
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
