"""Run a bake-off, inspect a failure and export, with no key and nothing typed."""

import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect

from membench.store.runs import list_runs
from tests.support.dashboard import button, choose, download, enter, open_page, settle

pytestmark = pytest.mark.slow


def test_one_click_leads_to_a_result_its_failures_and_its_exports(dashboard, visit):
    before = {run.id for run in list_runs(dashboard.db)}
    page = visit()
    button(page, "Start").dblclick()
    expect(page.locator(".mb-run-title .mb-state")).to_have_text("finished")
    [run] = [run for run in list_runs(dashboard.db) if run.id not in before]
    assert page.url.split("&form=")[0] == dashboard.address("runs", run=run.id)
    expect(page.locator(".mb-outcome")).to_contain_text("bm25")

    button(page, "Inspect questions").click()
    expect(page.get_by_role("img", name="bm25: found").first).to_be_visible()
    page.get_by_role("radio", name="Failed", exact=True).click()
    page.wait_for_url(re.compile("show=failed"))
    choose(settle(page), "System", "bm25")
    expect(page.get_by_role("img", name="bm25: found")).to_have_count(0)
    rows = settle(page).locator(".mb-grid tbody tr")
    failures = rows.count()
    first, second = (rows.nth(at).get_by_role("link").inner_text() for at in (0, 1))
    rows.first.get_by_role("img", name="bm25: missed").click()
    expect(page.locator(".mb-question h2")).to_have_text(first)
    expect(page.locator(".mb-question .mb-gold").first).to_be_visible()
    expect(page.get_by_role("article", name="bm25").locator(".mb-why")).to_contain_text("retrieved")
    expect(page.get_by_role("article", name="oracle").locator("li.mb-gold").first).to_be_visible()

    button(page, "Next").click()
    expect(page.locator(".mb-question h2")).to_have_text(second)
    expect(page.get_by_text(f"2 of {failures}")).to_be_visible()
    page.go_back()
    expect(page.locator(".mb-question h2")).to_have_text(first)
    enter(settle(page), "Note", "Look at this one")
    button(page, "Flag").click()
    expect(button(page, "Flagged")).to_be_visible()
    button(page, "Grid").click()
    page.get_by_role("radio", name="Flagged").click()
    expect(rows).to_have_count(1)
    button(settle(page), "Export").click()
    table = list(csv.DictReader(io.StringIO(download(page, button(page, "CSV")).decode("utf-8-sig"))))
    assert {(row["question"], row["note"]) for row in table} == {(first, "Look at this one")}
    assert [row["system"] for row in table] == ["bm25", "word-overlap", "recent", "no-memory", "oracle"]

    page.keyboard.press("Escape")
    button(open_page(page, "Scorecard"), "Export").click()
    card = json.loads(download(page, button(page, "Download .json")))
    assert (card["run"]["id"], card["coverage"], len(card["questions"])) == (run.id, "smoke", 5 * 64)
    counts = next(system["counts"] for system in card["systems"] if system["name"] == "bm25")
    assert counts["wrong"] - counts["nothing_to_find"] == failures
