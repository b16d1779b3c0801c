"""Waits for slow work in view of the user, and starts it once however often its button is clicked."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from membench.engine.supervisor import Launch
from membench.errors import MembenchError
from membench.records import Progress
from membench.ui import plain

_REDRAW_S = 0.15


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


class Job:
    """One worker process at a time, under a name. It outlives the rerun that began it."""

    def __init__(self, name: str) -> None:
        self._key = f"job:{name}"

    @property
    def pending(self) -> bool:
        return self._key in st.session_state

    def begin(self, start: Callable[[], Launch]) -> None:
        """For a button's `on_click`."""
        if not self.pending:
            try:
                st.session_state[self._key] = start()
            except MembenchError as error:
                st.session_state[self._key] = error

    def started(self, task: str) -> str:
        """The id of the pending job's run, once its checks have passed."""
        return str(self._wait(task, Launch.wait_started))

    def result(self, task: str) -> Any:
        return self._wait(task, Launch.result)

    def _wait(self, task: str, wait: Callable[[Launch, Progress], Any]) -> Any:
        launch = st.session_state[self._key]
        try:
            if isinstance(launch, MembenchError):
                raise launch
            with progress_bar(task) as progress:
                outcome = wait(launch, progress)
        except MembenchError:  # Not `finally`: a rerun that interrupts the wait must take it up again.
            del st.session_state[self._key]
            raise
        del st.session_state[self._key]
        return outcome
