"""Starts `membench` in the background, and ends only what it started."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from tests.support.cli import COMMAND


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.01)
    return value


def is_gone(pid):
    """A process shows as a zombie while its other threads still hold its files and locks."""
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid):
    """As a power cut would: no process gets to react to another's death."""
    tree = []
    with suppress(psutil.NoSuchProcess):
        tree = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                action(process)
    wait_until(lambda: all(is_gone(process.pid) for process in tree))


def background(*arguments, command=COMMAND, **options):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return _ended_afterwards(subprocess.Popen([*command, *map(str, arguments)], **output | options))


def background_job(*arguments):
    """The same for a command that runs a job. On Linux it is forked, for tests that start many."""
    if sys.platform != "linux":
        return background(*arguments)
    from tests.support.forking import ForkedCommand

    return _ended_afterwards(ForkedCommand(*arguments))


@contextmanager
def _ended_afterwards(process):
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)
