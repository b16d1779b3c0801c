"""Starts slow work once, however often its button is clicked, and shows its progress."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from membench.engine.launching import delete_job
from membench.errors import MembenchError
from membench.jobs.supervisor import Launch
from membench.records import Progress
from membench.reports.costs import spent_by
from membench.reports.wording import dollars, stop_cause
from membench.store.jobs import ACTIVE, get_job, request_cancel
from membench.store.tables import Job
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.shell import explained
from membench.ui.state import database, settings

_REDRAW_S = 0.15
_REFRESH_S = 1.0
_LAUNCHES_KEPT = 50
# The workers that this server started, by job id, so that every tab can show their warnings and results.
launches: dict[str, Launch] = {}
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
        # Streamlit may stop the script at any use of the session's state. With a plain dict it cannot stop
        # between starting a worker and recording it.
        self._jobs: dict[str, Launch | MembenchError] = st.session_state.setdefault("jobs", {})

    @property
    def pending(self) -> bool:
        return self._name in self._jobs

    def begin(self, start: Callable[[], Launch]) -> None:
        """Start the work unless it is under way. `started` and `result` raise any error of `start`."""
        with _beginning:
            if not self.pending:
                try:
                    self._jobs[self._name] = start()
                except MembenchError as error:
                    self._jobs[self._name] = error

    def started(self, task: str) -> str:
        """Show progress until the pending job has checked its inputs and begun. Return its id."""
        return str(self._wait(task, _started))

    def result(self, task: str) -> Any:
        """Show progress until the pending work has ended. Return its result."""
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


def _started(launch: Launch, progress: Progress) -> str:
    job_id = launch.wait_started(progress)
    launches.update(dict.fromkeys(launch.ids, launch))
    for oldest in list(launches)[:-_LAUNCHES_KEPT]:
        launches.pop(oldest, None)
    return job_id


def estimate_on_request(name: str, inputs: str, start: Callable[[], Launch], *, in_form: bool = False) -> Any:
    """Offer a job's dry run. Return its result once it was asked for, for as long as `inputs` is the same."""
    work, key = BackgroundWork(f"estimate {name}"), f"estimate_of:{name}"
    button = st.form_submit_button if in_form else st.button
    button("Estimate the cost", key=f"ask_{key}", on_click=work.begin, args=(start,))
    if work.pending:
        with explained():
            st.session_state[key] = (inputs, work.result("Estimating the cost"))
    estimated_for, estimate = st.session_state.get(key, (None, None))
    return estimate if estimated_for == inputs else None


def is_watched(job: Job) -> bool:
    """Whether the job is active, or was while this tab was open, so that its ending is to be shown."""
    watched: set[str] = st.session_state.setdefault("watched_jobs", set())
    if job.state in ACTIVE:
        watched.add(job.id)
    return job.id in watched


def follow_job(job_id: str, carry_on: str = "") -> Job:
    """Show any job's progress, spending and Cancel button, and rerun the page when it ends.

    `carry_on` is a sentence that is shown after the reason why the job stopped early.
    """
    job = get_job(database(), job_id)
    st.fragment(_draw_job, run_every=_REFRESH_S if job.state in ACTIVE else None)(job, carry_on)
    return job


def _draw_job(first_seen: Job, carry_on: str) -> None:
    with explained():
        job = get_job(database(), first_seen.id)
        if job.state != first_seen.state:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.show("job_progress", job=job, steps=_steps(job), spent=_against_cap(job))
            if job.state in ACTIVE:
                cancel_button(job, f"cancel:{job.id}")
        show_notices(job, carry_on)


def cancel_button(job: Job, key: str) -> None:
    active = job.state in ACTIVE
    st.button(
        "Cancelling" if active and job.cancel_requested else "Cancel",
        key=key,
        icon=":material/stop_circle:",
        disabled=not active or job.cancel_requested,
        on_click=request_cancel,
        args=(database(), job.id),
    )


def confirm_deletion(job_id: str, deleting: BackgroundWork) -> None:
    st.button(
        "Delete for good",
        key=f"confirm_delete:{job_id}",
        type="primary",
        on_click=deleting.begin,
        args=(lambda: delete_job(job_id, settings()),),
    )


def show_notices(job: Job, carry_on: str) -> None:
    """Show what a job warned of while it runs, and afterwards why it stopped early."""
    if job.state in ACTIVE:
        for warning in launches[job.id].warnings if job.id in launches else ():
            plain.notice(in_page_words(warning), "warning")
    elif job.state != "finished":
        message = f"{stop_cause(job.state, job.stop_reason)} {carry_on}".strip()
        if message:
            plain.notice(in_page_words(message), "error" if job.state == "failed" else "warning")


def _steps(job: Job) -> str:
    return f"{job.task}: {job.done:,} of {job.total:,}" if job.total else job.task


def _against_cap(job: Job) -> str:
    spent = spent_by(job)
    return spent if job.cap_usd is None else f"{spent} (cap {dollars(job.cap_usd)})"
