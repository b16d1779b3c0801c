"""A job that another process runs, followed and cancelled on the Runs page."""

import pytest
from playwright.sync_api import expect

from membench.store.jobs import cancel_requested, mark_stopped, own_job, update_job
from membench.store.tables import Job
from tests.support.dashboard import button

pytestmark = pytest.mark.slow


def test_a_job_from_elsewhere_appears_moves_on_and_is_cancelled(dashboard, visit):
    db, page = dashboard.db, visit("runs")
    job = page.locator(".st-key-job-j1")
    with own_job(db, "j1"):
        with db.write() as session:
            session.add(Job(id="j1", kind="report card", title="gpt-4o", state="running", cap_usd=2))
        expect(job).to_contain_text("Report card")
        update_job(db, "j1", task="Judging", done=5, total=20, spent_usd=0.5)
        expect(job).to_contain_text("Judging: 5 of 20 · Spent $0.50 (cap $2.00)")
        button(job, "Cancel").click()
        expect(button(job, "Cancelling")).to_be_disabled()
        assert cancel_requested(db, "j1")
        mark_stopped(db, "j1", "cancelled", "Cancelled.")
    expect(page.get_by_text("Other jobs")).to_be_visible()
    expect(job.locator(".mb-state")).to_have_text(["cancelled"])  # As a list, it waits out a stale one.
