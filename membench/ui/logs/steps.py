"""Runs the page's slow steps in worker processes that outlive the tab, and saves their outcomes."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from membench.drafting.workspace import Workspace
from membench.errors import Cancelled, MembenchError
from membench.jobs.supervisor import Launch
from membench.ui.jobs import progress_bar

_POLL_S = 0.05


class _Worker(NamedTuple):
    inputs: str
    launch: Launch


_workers: dict[tuple[Path, str], _Worker] = {}
_starting = threading.Lock()


@dataclass(frozen=True)
class Step:
    """One kind of work in a workspace. It ignores any worker or outcome that had other `inputs`."""

    workspace: Workspace
    kind: str
    inputs: str

    @property
    def outcome(self) -> dict[str, Any]:
        """The saved outcome. It holds `job` once a job has started, and `result` or `error` at the end."""
        saved = self.workspace.choices().outcomes.get(self.kind, {})
        return saved if saved.get("inputs") == self.inputs else {}

    @property
    def running(self) -> bool:
        return bool((worker := _workers.get(self._key)) and worker.inputs == self.inputs)

    def begin(
        self, start: Callable[[], Launch], as_json: Callable[[Any], Any] = lambda result: result
    ) -> None:
        """Start the work unless it is running, and cancel any worker that has other inputs."""
        with _starting:
            if self.running:
                return
            self.cancel()
            self.forget()
            worker = _workers[self._key] = _Worker(self.inputs, start())
            threading.Thread(target=self._save, args=(worker, as_json), daemon=True).start()

    def wait(self, task: str, seen: dict[str, Any]) -> None:
        """Show progress until the outcome differs from `seen` or the worker ends, then redraw the page."""
        with progress_bar(task) as progress:
            while (worker := _workers.get(self._key)) and self.running and self.outcome == seen:
                progress(*worker.launch.progress or (task, 0, None))
                time.sleep(_POLL_S)
        st.rerun()

    def cancel(self) -> None:
        if worker := _workers.pop(self._key, None):
            worker.launch.cancel()

    def forget(self) -> None:
        self.workspace.record(self.kind, None)

    @property
    def _key(self) -> tuple[Path, str]:
        return self.workspace.folder, self.kind

    def _save(self, worker: _Worker, as_json: Callable[[Any], Any]) -> None:
        def add(**news: Any) -> None:
            with _starting:
                if _workers.get(self._key) is worker:
                    self.workspace.record(self.kind, {**self.outcome, "inputs": self.inputs, **news})

        try:
            worker.launch.wait_begun()
            for job_id in worker.launch.ids:
                add(job=job_id)
            add(result=as_json(worker.launch.result()))
        except Cancelled:
            pass
        except MembenchError as error:
            add(error=str(error))
        finally:
            with _starting:
                if _workers.get(self._key) is worker:
                    del _workers[self._key]
