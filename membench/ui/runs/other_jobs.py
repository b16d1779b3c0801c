"""Shows the jobs that are not runs, each with a link to the page that has its result or carries it on."""

from math import ceil

import streamlit as st

from membench.store.jobs import ACTIVE
from membench.store.tables import Job
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, confirm_deletion, follow_job
from membench.ui.navigation import link
from membench.ui.run_picker import started
from membench.ui.shell import explained

_PAGE_ROWS = 6
_PAGES = {
    "audit": "Audit",
    "draft": "Logs",
    "report card": "Judge",
    "doctor": "Setup",
    "repair": "Questions",
    "explanation": "Questions",
}
_TITLED_BY_RUN = ("explanation", "repair")  # Their titles end with the run's id.
_ERASED = {
    "explanation": "This erases its log. The opinions stay with their run, and are deleted with it.",
    "draft": "This erases its log and saved replies. If it was made in the dashboard and no run uses it, "
    "its questions, your review and the uploaded logs go too.",
    "repair": "This erases its log. The corrected expected answer stays.",
    "report card": "This erases its log, saved replies and examples. The judge's figures stay on record.",
}


def show_job(job: Job) -> None:
    deleting = BackgroundWork(f"delete {job.id}")
    with st.container(border=True, gap="xsmall", key=f"job-{job.id}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.show("job_title", job=job, started=started(job))
            link(
                _PAGES[job.kind],
                f"Open on the {_PAGES[job.kind]} page",
                job=job.id,
                run=job.title.rpartition(" ")[2] if job.kind in _TITLED_BY_RUN else None,
                audit=job.id if job.kind == "audit" else None,
                tab="Report card" if job.kind == "report card" else None,
            )
            _offer_delete(job, deleting)
        follow_job(job.id)
        if deleting.pending:
            with explained():
                deleting.result("Deleting")
                st.rerun()


def _offer_delete(job: Job, deleting: BackgroundWork) -> None:
    with st.popover("Delete", type="tertiary", disabled=job.state in ACTIVE, key=f"delete:{job.id}"):
        erased = _ERASED.get(job.kind, "This erases its result and its log.")
        plain.caption(f"Delete the {job.kind} job of {started(job)}? {erased}")
        confirm_deletion(job.id, deleting)


def list_ended(jobs: list[Job]) -> None:
    """List the jobs that have ended, folded away unless the newest of them stopped early."""
    with st.expander("Other jobs", expanded=jobs[0].state != "finished"):
        plain.caption(
            "Audits, drafted questions, checks of a judge or a system, corrected answers and explanations."
        )
        pages = ceil(len(jobs) / _PAGE_ROWS)
        first = _PAGE_ROWS * (st.pagination(pages) - 1) if pages > 1 else 0
        for job in jobs[first : first + _PAGE_ROWS]:
            show_job(job)
