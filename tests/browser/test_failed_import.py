import json

import pytest
from playwright.sync_api import expect

from membench.reports.compare.sources import import_scorecard
from membench.store.imported import delete_imported
from tests.support.scorecards import document_of, report_of

pytestmark = pytest.mark.slow


def test_a_forged_import_shows_its_rows_verdict_and_cannot_be_ranked(dashboard, visit):
    honest = report_of(dashboard.db, {"strong": 0.95, "weak": 0.1}, questions=53)
    document = document_of(honest)
    document["headline"] |= {"winner": "weak", "ranking": ["weak", "strong"], "sentence": "weak wins."}
    forged = import_scorecard(dashboard.db, json.dumps(document).encode(), "forged.json")

    page = visit("leaderboard", view="imported", scorecard=forged)
    expect(page.locator(".mb-verdict")).to_contain_text("the file fails verification. strong wins")
    expect(page.get_by_role("button", name="Rank it with my runs").first).to_be_disabled()

    page = visit("leaderboard", runs=f"{honest.card.run.id}")
    page.goto(f"{page.url}&runs={forged}")
    expect(page.get_by_role("alert").filter(has_text="cannot be ranked")).to_contain_text("verification")
    expect(page.locator(".mb-verdict")).to_be_hidden()
    delete_imported(dashboard.db, forged)
