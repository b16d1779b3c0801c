"""Forks the workers that a test starts from a process that has already imported their libraries.

Each is a real process that runs the real worker, and spares about two seconds. A command or a dashboard
in a process of its own still starts its workers from nothing.
"""

import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("membench.jobs.worker", "membench.engine.run.start", "membench.reports.scorecard"),
        *("nltk.stem.porter", "openai", "psutil", "pytest"),
    ]
)


def _work(streams, folder, variables):
    from membench.jobs import worker

    gc.freeze()  # A collection would copy every page that is shared with the other process.
    gc.set_threshold(50_000)
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None  # It is found again from those variables.
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", 1, encoding="utf-8", errors="replace", closefd=False) for number in (1, 2)
    )
    worker.main()


def _file(connection, mode):
    with connection:
        return os.fdopen(os.dup(connection.fileno()), mode)


class ForkedWorker:
    """Has as much of `subprocess.Popen` as a supervisor uses."""

    def __init__(self):
        (stdin, commands), (events, stdout), (log, stderr) = (_FORKS.Pipe(duplex=False) for _ in range(3))
        with stdin, stdout, stderr:
            arguments = ((stdin, stdout, stderr), Path.cwd(), dict(os.environ))
            self._process = _FORKS.Process(target=_work, args=arguments, daemon=True)
            self._process.start()
        self.stdin, self.stdout, self.stderr = _file(commands, "wb"), _file(events, "rb"), _file(log, "rb")
        self.pid, self.kill, self.returncode = self._process.pid, self._process.kill, None
        self._ended = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        self._process.join()
        self.returncode = self._process.exitcode
        self._ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired("worker", timeout)
        return self.returncode
