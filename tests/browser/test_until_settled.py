"""`--until-settled` by point and click."""

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import button, enter, settle
from tests.support.engine import run_here
from tests.support.races import race_data

pytestmark = pytest.mark.slow


def test_a_race_is_launched_watched_and_resumed_in_full(visit, dashboard, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMBENCH_HOME", str(dashboard.db.home))
    data = race_data(tmp_path / "users.json") | {"until_settled": False}
    page = visit("runs", run=run_here("bm25", "bm25:label=twin", "recent", **data).id)
    button(page, "Clone").click()
    expect(page.get_by_text("80 questions from")).to_be_visible()
    settle(page).get_by_text("Stop once the verdict is sure").click()
    enter(settle(page), "Tie margin in points", 13)
    expect(page.locator(".mb-plan")).to_contain_text("or at a tie within 13 points")
    button(page, "Start").click()
    expect(page.locator(".mb-run-title .mb-state")).to_have_text("finished")
    expect(page.locator(".mb-race")).to_contain_text("Stopping saved")
    expect(page.locator(".mb-run")).to_contain_text("left after 6 conversations")
    assert page.locator(".mb-waves").first.locator(".mb-wave").count() > 1
    runs = page.url
    button(page, "Open scorecard").click()
    expect(page.get_by_text("Left, surely behind bm25")).to_be_visible()
    page.goto(runs)
    button(settle(page), "Resume").click()
    button(page, "Go on to the full run").click()
    expect(page.locator(".mb-tiles")).to_contain_text("240 / 240")
    expect(page.locator(".mb-race")).to_have_count(0)
