"""The gate's verdict on the Leaderboard, and a sweep of the context budget from Launch to its pick."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_sweep_and_reuse import reuse_settings, start
from tests.support.dashboard import button, choose, enter, expand, open_page, settle
from tests.support.runs import store_run

pytestmark = pytest.mark.slow


def test_two_runs_get_the_gates_verdict(dashboard, visit):
    base, new = (
        store_run(dashboard.db, {"mine": skill}, questions=200, spec={"name": name})
        for name, skill in (("main", 0.9), ("<b>pr</b>", 0.4))
    )
    page = visit("leaderboard", runs=[base.id, new.id])
    gate = page.locator(".st-key-gate")
    expect(gate).to_contain_text("Fail: <b>pr</b> against main.")
    expand(page, "Changes by category and by question")
    expect(gate).to_contain_text("regressed, the first 10")
    button(page, "Swap the sides").click()
    expect(gate).to_contain_text("Pass: main against <b>pr</b>.")
    button(settle(page), "Margin and limits").click()
    enter(page, "Most context tokens, on average", "100")
    expect(gate).to_contain_text("over the limit of 100 tokens")
    page.reload()
    expect(gate).to_contain_text("Fail: main against <b>pr</b>.")


def test_a_sweep_of_the_budget_names_a_setting(dashboard, visit):
    page = reuse_settings(visit())
    choose(page, "Further context budgets", "250")
    first, further = start(page, dashboard, "--sweep-context-tokens 250")
    page = visit("scorecard", run=further.id, tab="Best setting")
    expect(page.get_by_text("Settings were picked on these questions")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text=first.id).first).to_contain_text("8,000 tokens")
    expect(open_page(page, "Runs").locator(".mb-run-list tr", has_text=further.id)).to_contain_text(
        "250 tokens"
    )
