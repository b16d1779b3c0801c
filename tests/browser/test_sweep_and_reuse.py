"""Sweep over k from the Launch page, then query the memories that the sweep kept."""

import pytest
from playwright.sync_api import expect

from membench.store.runs import list_runs
from membench.ui.run_picker import run_label
from tests.support.dashboard import button, choose, expand, settle

pytestmark = pytest.mark.slow


def reuse_settings(page):
    expand(page, "More settings")
    page.get_by_role("tab", name="Sweep and reuse").click()
    page.get_by_text("Keep the memories afterwards").scroll_into_view_if_needed()
    return settle(page)


def start(page, dashboard, flag):
    expect(page.locator(".st-key-launch-summary")).to_contain_text(flag)
    before = {run.id for run in list_runs(dashboard.db)}
    button(settle(page), "Start").click()
    expect(page.locator(".mb-run-title .mb-state")).to_have_text("finished")
    return [run for run in list_runs(dashboard.db) if run.id not in before]


def test_a_sweep_keeps_memories_that_a_later_run_queries(dashboard, visit):
    page = reuse_settings(visit())
    choose(page, "Further values of k", "3")
    expect(page.locator(".st-key-launch-summary")).to_contain_text("--sweep-k 3")
    page.get_by_text("Keep the memories afterwards").click()
    first, further = start(page, dashboard, "--keep")
    assert "k = 10" in run_label(first) and "k = 3" in run_label(further)
    expect(page.get_by_role("row").filter(has_text=further.id)).to_contain_text("finished")

    page = reuse_settings(visit())
    choose(page, "Query the kept memories of", first.id)
    [again] = start(page, dashboard, f"--eval-only {first.id}")
    assert again.memories_of == further.memories_of == first.id
