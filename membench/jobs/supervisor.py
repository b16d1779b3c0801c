"""Runs a job in a worker process, under a background thread that can stop it.

A process of its own keeps the dashboard responsive, keeps SDKs out of it, and can be killed when one hangs.
This module imports little, so that the worker starts up while its caller is still loading.
"""

import logging
import os
import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from membench import errors
from membench.errors import Cancelled, MembenchError
from membench.files import remove_abandoned_scratch
from membench.jobs.log import JobLog
from membench.jobs.spawning import spawn_worker
from membench.models.processes import kill_tree
from membench.records import Progress, ignore_progress
from membench.redaction import Scrubber
from membench.settings import Settings

log = logging.getLogger(__name__)
WIND_DOWN_S = 3.0  # For a cancelled job to save its state, unless it asks for longer.
_KILL_AFTER_S = 0.5  # Beyond that, for a worker that cannot end itself.
_POLL_S = 0.2
_DRAIN_S = 30.0  # Reached only if a stray process holds the worker's pipe open.


class Launch:
    """A function running in a worker process.

    `target` is "module:function". It is called with a `JobContext`, `settings` and `arguments`.
    """

    def __init__(
        self, target: str, settings: Settings, secrets: Sequence[str] = (), /, **arguments: Any
    ) -> None:
        self.ids: list[str] = []  # Set once a job has started. The runs of a sweep have one each.
        self.notes: list[str] = []  # What the job expects, such as its estimate.
        self.warnings: list[str] = []  # What the job said before it spent anything.
        self.progress: tuple[str, int, int | None] | None = None  # Its task, what is done, and of how much.
        self._settings = settings
        self._scrub = Scrubber([*settings.secrets(), *secrets])
        self._log = JobLog(self._scrub)
        self._reply: tuple[str, Any] | None = None
        self._wind_down_s = WIND_DOWN_S
        self._cancelled = threading.Event()
        self._hurried = False
        self._begun = threading.Event()
        self._ended = threading.Event()
        self._process = spawn_worker()
        self._tell(pickle.dumps((target, self._scrub.secrets, {"settings": settings, **arguments})))
        threading.Thread(target=self._supervise, name="supervisor", daemon=True).start()

    def wait_begun(self, progress: Progress = ignore_progress) -> None:
        """Wait until a job has started, or the worker has ended without starting one."""
        self._wait_for(self._begun, progress)

    def wait_started(self, progress: Progress = ignore_progress) -> str:
        """Return the job's id, once its checks have passed. Raises what stopped it from starting."""
        self.wait_begun(progress)
        if not self.ids:
            self.result()
        return self.ids[0]

    def wait(self, timeout_s: float | None = None) -> bool:
        """Return whether the worker has ended."""
        return self._ended.wait(timeout_s)

    def result(self, progress: Progress = ignore_progress) -> Any:
        """Wait, then return what the function returned or raise what it raised."""
        self._wait_for(self._ended, progress)
        if self._reply is None:
            if self._cancelled.is_set():
                raise Cancelled("Cancelled.")
            raise MembenchError(
                f"The worker process ended with status {self._process.returncode}. {self._log.last_line}"
            )
        kind, value = self._reply
        if kind == "error":
            raise getattr(errors, value[0], MembenchError)(self._scrub(value[1]))
        return pickle.loads(value)

    def cancel(self, *, hurry: bool = False) -> None:
        """Stop the job. Safe in a signal handler. With `hurry`, no job gets extra time to clean up."""
        self._hurried |= hurry
        self._cancelled.set()

    def _wait_for(self, event: threading.Event, progress: Progress) -> None:
        while True:
            happened = event.wait(0.05)
            if self.progress:
                progress(*self.progress)
            if happened:
                return

    def _tell(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def _supervise(self) -> None:
        listener = threading.Thread(target=self._listen, daemon=True)
        logger = threading.Thread(target=self._log.copy, args=(self._process.stderr,), daemon=True)
        listener.start()
        logger.start()
        try:
            while listener.is_alive() and self._process.poll() is None and not self._should_cancel():
                listener.join(_POLL_S)
            self._tell(b"x" if self._cancelled.is_set() else b"")
            self._wait_for_exit()
        finally:
            self._kill_tree()
            listener.join(_DRAIN_S)
            logger.join(0.5)
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.close()
            remove_abandoned_scratch(self._settings.home)
            self._ended.set()
            self._begun.set()

    def _wait_for_exit(self) -> None:
        began = time.monotonic()
        while time.monotonic() - began < _KILL_AFTER_S + (
            WIND_DOWN_S if self._hurried else self._wind_down_s
        ):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_S / 2)
                return

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as events, suppress(EOFError, pickle.UnpicklingError):
            while self._reply is None:
                kind, value = pickle.load(events)
                if kind == "progress":
                    self.progress = value
                elif kind == "note":
                    self.notes.append(self._scrub(value))
                elif kind == "warning":
                    self.warnings.append(self._scrub(value))
                elif kind == "secrets":
                    self._scrub.add(value)
                elif kind == "started":
                    self.ids, self._wind_down_s = value
                    self._log.attach(self._settings.home, self.ids)
                    self._begun.set()
                else:
                    self._reply = (kind, value)

    def _should_cancel(self) -> bool:
        """Check and share the cancel flag, which any tab or terminal can set in the database."""
        if self.ids:
            from membench.store import jobs
            from membench.store.database import open_database

            try:
                db = open_database(self._settings.database)
                if any(jobs.cancel_requested(db, job_id) for job_id in self.ids):
                    self._cancelled.set()
                if self._cancelled.is_set():
                    self._tell(b"x")
                    for job_id in self.ids:
                        jobs.request_cancel(db, job_id)
            except MembenchError as error:
                log.warning("Cannot check for a cancellation: %s", error)
        return self._cancelled.is_set()

    def _kill_tree(self) -> None:
        if self._process.poll() is None:
            kill_tree(self._process)
        if hasattr(os, "killpg"):  # Reaches the orphans of a worker that was itself killed.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
