"""Waits for slow work in view of the user, and starts it once however often its button is clicked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from membench.engine.process.supervisor import Launch
from membench.errors import MembenchError
from membench.records import Progress
from membench.ui import plain

_REDRAW_S = 0.15
_beginning = threading.Lock()


@contextmanager
def progress_bar(first_task: str) -> Iterator[Progress]:
    slot, drawn_at = st.empty(), 0.0

    def draw(task: str, done: int, total: int | None) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at > _REDRAW_S:
            drawn_at = time.monotonic()
            slot.html(plain.render("progress", task=task, share=min(done / total, 1) if total else None))

    draw(first_task, 0, None)
    try:
        yield draw
    finally:
        slot.empty()


class BackgroundWork:
    """Runs one worker process at a time, under a name. It outlives the rerun that began it."""

    def __init__(self, name: str) -> None:
        self._name = name
        # A plain dict, since any use of the session's state can end a rerun between start and record.
        self._jobs: dict[str, Launch | MembenchError] = st.session_state.setdefault("jobs", {})

    @property
    def pending(self) -> bool:
        return self._name in self._jobs

    def begin(self, start: Callable[[], Launch]) -> None:
        """For a button's `on_click`."""
        with _beginning:
            if not self.pending:
                try:
                    self._jobs[self._name] = start()
                except MembenchError as error:
                    self._jobs[self._name] = error

    def started(self, task: str) -> str:
        """The id of the pending job's run, once its checks have passed."""
        return str(self._wait(task, Launch.wait_started))

    def result(self, task: str) -> Any:
        return self._wait(task, Launch.result)

    def _wait(self, task: str, wait: Callable[[Launch, Progress], Any]) -> Any:
        launch = self._jobs[self._name]
        try:
            if isinstance(launch, MembenchError):
                raise launch
            with progress_bar(task) as progress:
                outcome = wait(launch, progress)
        except MembenchError:  # Not `finally`: a rerun that interrupts the wait must take it up again.
            self._jobs.pop(self._name, None)
            raise
        self._jobs.pop(self._name, None)
        return outcome
