import json

import pytest
from playwright.sync_api import expect

from membench.reports.render import exports
from membench.reports.render.brief import brief_of
from membench.reports.scorecard import Report, build_scorecard
from membench.store.imported import list_imported
from membench.store.runs import get_run
from tests.support.dashboard import choose, expand, settle
from tests.support.engine import database, run_here
from tests.support.runs import store_run

pytestmark = pytest.mark.slow


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/json", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def test_matching_runs_are_ranked_together_and_others_refused_by_name(dashboard, visit):
    odd = store_run(dashboard.db, {"odd": 0.5}, questions=61, spec={"k": 3, "context_tokens": 100})
    store_run(dashboard.db, {"earlier": 0.95}, questions=61, spec={"k": 7})
    store_run(dashboard.db, {"later": 0.3}, questions=61, spec={"k": 7})
    page = visit("leaderboard")
    expect(page.locator(".mb-verdict")).to_contain_text("Pick earlier.")
    expect(page.locator(".mb-figures", has_text="Published figures")).to_contain_text("87.9%")

    choose(page, "Runs and scorecards", odd.id)
    expect(page.get_by_role("alert")).to_contain_text("they differ in k and context size.")
    expect(page.get_by_role("row", name="context size")).to_contain_text("100")
    expect(page.locator(".mb-verdict")).to_be_hidden()
    page.get_by_role("button", name="Keep those that match the first").click()
    expect(page.locator(".mb-verdict")).to_contain_text("for later: a real lead")


def test_a_scorecard_is_imported_verified_and_repeated(dashboard, visit):
    original = Report.of_run(database(), run_here(limit=6))
    genuine = exports.export_bytes(original, "json")
    edited = json.loads(genuine)
    edited["systems"][0]["metrics"]["mrr"]["value"] = 0.999
    page = visit("leaderboard", view="imported")

    upload(page, "edited.json", json.dumps(edited).encode())
    expect(page.get_by_role("alert").filter(has_text="Not consistent")).to_contain_text("mrr")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("Not consistent")).to_be_hidden()
    assert "edited.json" not in [each.name for each in list_imported(dashboard.db)]

    upload(page, "genuine.json", genuine)
    expect(page.get_by_text("Consistent: every count")).to_be_visible()
    expect(page.locator(".mb-verdict")).to_contain_text(brief_of(original.card).why)
    upload(page, "cut.json", genuine[:-50])
    expect(page.get_by_role("alert")).to_contain_text("cut.json")
    expect(page.get_by_text("Consistent: every count")).to_be_hidden()
    page.reload()
    expand(page, "Repeat it here")
    page.get_by_role("button", name="Start the repeat").click()
    expect(page.get_by_role("heading", name="Scorecard", exact=True)).to_be_visible()
    expect(settle(page).get_by_text("This run is still going")).to_be_hidden()
    repeat = build_scorecard(dashboard.db, get_run(dashboard.db, "latest"))
    assert repeat.run.name == f"Repeat of {original.card.run.id}"
    assert repeat.systems[0].metrics == original.card.systems[0].metrics
