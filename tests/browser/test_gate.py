"""The gate's verdict on the Leaderboard."""

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import button, enter, expand, settle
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
