"""Shows the doctor's checks of a memory system: their estimate, their progress and what they found."""

from membench.audit.estimate import Estimate
from membench.store.jobs import ACTIVE
from membench.ui import plain
from membench.ui.jobs import follow_job, launches


def show_estimate(estimate: Estimate) -> None:
    for system in estimate.systems:
        plain.notice(str(system), "quiet")
    for warning in estimate.warnings:
        plain.notice(warning, "warning")


def show_doctor(job_id: str) -> None:
    job = follow_job(job_id, "Clean up, on the Setup page, removes anything that it left.")
    launch = launches.get(job_id)
    if job.state in ACTIVE:
        for note in launch.notes if launch else ():
            plain.caption(note)
        return
    for name, checks in job.findings.items():
        if len(job.findings) > 1:
            plain.caption(name)
        plain.show("checks", checks=checks)
