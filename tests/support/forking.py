"""Forks the workers and commands that a test starts from a process that has already imported their libraries.

Each is a real process that runs the real code, and spares about two seconds. Any other command, and a
dashboard, starts from nothing, as do its workers.
"""

import gc
import io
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
        *("membench.cli.main", "nltk.stem.porter", "openai", "psutil", "pytest"),
    ]
)


def _begin(main, arguments, streams, not_ours, folder, variables):
    gc.freeze()  # A collection would copy every page that is shared with the other process.
    gc.set_threshold(50_000)
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None  # It is found again from those variables.
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    for stream in (*streams, *not_ours):
        stream.close()
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", 1, encoding="utf-8", errors="replace", closefd=False) for number in (1, 2)
    )
    main(*arguments)


def _work():
    from membench.jobs import worker

    worker.main()


def _command(*arguments):
    from membench.__main__ import main
    from membench.jobs import spawning

    os.dup2(1, 2)
    # Its first worker is its own child, forked now because a process with threads cannot safely fork.
    spawning._spare.append(_Forked(multiprocessing.get_context("fork"), _work, daemon=True))
    sys.argv = ["membench", *arguments]
    main()


def _file(connection, mode):
    with connection:
        return os.fdopen(os.dup(connection.fileno()), mode)


class _Forked:
    """Has as much of `subprocess.Popen` as a supervisor uses."""

    def __init__(self, context, main, *arguments, daemon):
        (stdin, commands), (events, stdout), (log, stderr) = (context.Pipe(duplex=False) for _ in range(3))
        with stdin, stdout, stderr:
            streams = (stdin, stdout, stderr), (commands, events, log)
            arguments = (main, arguments, *streams, Path.cwd(), dict(os.environ))
            self._process = context.Process(target=_begin, args=arguments, daemon=daemon)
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

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()
        self.wait()


def forked_worker():
    return _Forked(_FORKS, _work, daemon=True)


class ForkedCommand(_Forked):
    """A `membench` command that runs a job. All that it prints goes to its `stdout`, as text."""

    def __init__(self, *arguments):
        super().__init__(_FORKS, _command, *map(str, arguments), daemon=False)
        self.stdout = io.TextIOWrapper(self.stdout, encoding="utf-8")
