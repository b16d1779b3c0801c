"""Runs the page's slow steps in worker processes that outlive the tab, and saves their outcomes."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from membench.drafting.workspace import Workspace
from membench.engine.process.supervisor import Launch
from membench.errors import Cancelled, MembenchError
from membench.ui.jobs import progress_bar


class _Running(NamedTuple):
    inputs: str
    launch: Launch
    saving: threading.Thread


_running: dict[tuple[Path, str], _Running] = {}
_starting = threading.Lock()


@dataclass(frozen=True)
class Step:
    """One kind of job in a workspace. A job or an outcome for other `inputs` does not count."""

    workspace: Workspace
    kind: str
    inputs: str

    @property
    def outcome(self) -> dict[str, Any]:
        """Holds `result` or `error`, or is empty."""
        saved = self.workspace.choices().outcomes.get(self.kind, {})
        return saved if saved.get("inputs") == self.inputs else {}

    @property
    def running(self) -> bool:
        return bool((job := self._job) and job.inputs == self.inputs)

    def begin(
        self, start: Callable[[], Launch], as_json: Callable[[Any], Any] = lambda result: result
    ) -> None:
        """Starts it once, however often it is called, and cancels a job for other inputs."""
        with _starting:
            if self.running:
                return
            self.cancel()
            self.forget()
            launch = start()
            saving = threading.Thread(target=self._save, args=(launch, as_json), daemon=True)
            _running[self._key] = _Running(self.inputs, launch, saving)
            saving.start()

    def wait(self, task: str) -> None:
        """Shows its progress until it ends, then draws the page again."""
        if job := self._job:
            with suppress(MembenchError), progress_bar(task) as progress:
                job.launch.result(progress)
            job.saving.join()
        st.rerun()

    def cancel(self) -> None:
        if job := _running.pop(self._key, None):
            job.launch.cancel()

    def forget(self) -> None:
        self.workspace.record(self.kind, None)

    @property
    def _key(self) -> tuple[Path, str]:
        return self.workspace.folder, self.kind

    @property
    def _job(self) -> _Running | None:
        return _running.get(self._key)

    def _save(self, launch: Launch, as_json: Callable[[Any], Any]) -> None:
        try:
            outcome = {"result": as_json(launch.result())}
        except Cancelled:
            return
        except MembenchError as error:
            outcome = {"error": str(error)}
        with _starting:
            if (job := self._job) and job.launch is launch:
                try:
                    self.workspace.record(self.kind, {"inputs": self.inputs, **outcome})
                finally:
                    del _running[self._key]
