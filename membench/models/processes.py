"""Ends a program that serves as a model or a memory tool, on any operating system."""

import subprocess
from contextlib import suppress


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    """End a process that we started, and its descendants."""
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    process.wait()
