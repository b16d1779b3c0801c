import pytest
from playwright.sync_api import expect

from membench.reports.bundle.example import FIRST_QUESTION, import_example

pytestmark = pytest.mark.slow


def test_one_click_leads_from_a_failed_question_to_its_memories(dashboard, visit):
    run_id = import_example(dashboard.db).run_id
    page = visit("questions", run=run_id, show="failed", question=FIRST_QUESTION)
    page.get_by_test_id("stPageLink").get_by_text("Memories").click()
    expect(page.locator(".mb-focus")).to_contain_text("Where does Tomas work now?")
    expect(page.locator(".mb-remembered .mb-gold")).to_contain_text("teaching chemistry at Fenwick College")
    expect(page.locator(".mb-memory").first).to_contain_text("Tomas handed in his notice")
