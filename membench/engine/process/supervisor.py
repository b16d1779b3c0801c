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
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from membench import errors
from membench.engine.process.run_log import RunLog
from membench.engine.process.spawning import spawn_worker
from membench.errors import Cancelled, MembenchError
from membench.models.processes import kill_tree
from membench.records import Progress, ignore_progress
from membench.redaction import Scrubber
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec

log = logging.getLogger(__name__)
_POLL_S = 0.2
_KILL_AFTER_S = 3.5


class Launch:
    """A job running in a worker process.

    `job` is "module:function"; it is called with a `SupervisorChannel`, `settings` and `arguments`.
    """

    def __init__(
        self, job: str, settings: Settings, secrets: Sequence[str] = (), /, **arguments: Any
    ) -> None:
        self.run_ids: list[str] = []  # Set once a run has started; several in a sweep over k.
        self._settings = settings
        self._scrub = Scrubber([*settings.secrets(), *secrets])
        self._log = RunLog(self._scrub)
        self._progress: tuple[str, int, int | None] | None = None
        self._reply: tuple[str, Any] | None = None
        self._cancelled = threading.Event()
        self._begun = threading.Event()
        self._ended = threading.Event()
        self._process = spawn_worker()
        self._tell(pickle.dumps((job, {"settings": settings, **arguments})))
        threading.Thread(target=self._supervise, name="supervisor", daemon=True).start()

    def wait_started(self, progress: Progress = ignore_progress) -> str:
        """The run's id, once its checks have passed. Raises what stopped it from starting."""
        self._wait_for(self._begun, progress)
        if not self.run_ids:
            self.result()
        return self.run_ids[0]

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether the job has ended."""
        return self._ended.wait(timeout_s)

    def result(self, progress: Progress = ignore_progress) -> Any:
        """Wait, then return what the job returned or raise what it raised."""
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
        return value

    def cancel(self) -> None:
        """Safe in a signal handler. The process tree is gone within five seconds."""
        self._cancelled.set()

    def _wait_for(self, event: threading.Event, progress: Progress) -> None:
        while True:
            happened = event.wait(0.05)
            if self._progress:
                progress(*self._progress)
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
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_KILL_AFTER_S)
        finally:
            self._kill_tree()
            listener.join(0.5)
            logger.join(0.5)
            assert self._process.stdin
            with suppress(OSError):
                self._process.stdin.close()
            self._ended.set()
            self._begun.set()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as events, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, value = pickle.load(events)
                if kind == "progress":
                    self._progress = value
                elif kind == "secrets":
                    self._scrub.add(value)
                elif kind == "started":
                    self._log.attach(self._settings.home, value)
                    self.run_ids = value
                    self._begun.set()
                else:
                    self._reply = (kind, value)

    def _should_cancel(self) -> bool:
        """The flag lives in the database, so that any tab or terminal can raise it."""
        if self.run_ids:
            from membench.store import runs
            from membench.store.database import open_database

            try:
                db = open_database(self._settings.database)
                if any(runs.cancel_requested(db, run_id) for run_id in self.run_ids):
                    self._cancelled.set()
                if self._cancelled.is_set():
                    self._tell(b"x")
                    for run_id in self.run_ids:
                        runs.request_cancel(db, run_id)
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


def start_run(spec: RunSpec, settings: Settings, *, expect_sha256: str | None = None) -> Launch:
    job = "membench.engine.run.start:start"
    return Launch(job, settings, spec.secrets(), spec=spec, expect_sha256=expect_sha256)


def resume_run(
    run_id: str, settings: Settings, adapters: Sequence[SystemSpec] = (), **changes: Any
) -> Launch:
    """`adapters` brings back redacted secrets. `changes`: budget, workers, scheduler or acknowledge."""
    secrets = [secret for adapter in adapters for secret in adapter.secrets()]
    job = "membench.engine.run.resume:resume"
    return Launch(job, settings, secrets, run_id=run_id, adapters=adapters, changes=changes)


def estimate_run(spec: RunSpec, settings: Settings) -> Launch:
    """Its result is an `Estimate`."""
    return Launch("membench.engine.planning.estimate:estimate", settings, spec.secrets(), spec=spec)


def clean_up(
    settings: Settings, run_id: str | None = None, *, kept: bool = False, adapters: Sequence[SystemSpec] = ()
) -> Launch:
    """Its result is the number of memories removed, and a line about each that was not."""
    secrets = [secret for adapter in adapters for secret in adapter.secrets()]
    return Launch(
        "membench.engine.run.cleanup:clean_up", settings, secrets, run_id=run_id, kept=kept, adapters=adapters
    )


def delete_run(run_id: str, settings: Settings) -> Launch:
    return Launch("membench.engine.run.cleanup:delete_run", settings, run_id=run_id)
