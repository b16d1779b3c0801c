import pytest
from playwright.sync_api import expect

from membench.settings import load_settings
from membench.store.audits import list_audits
from tests.support.audits import audit_here
from tests.support.dashboard import button, settle
from tests.support.flawed_stores import store

pytestmark = pytest.mark.slow


def test_the_offending_hit_is_one_click_away_and_stays_plain_text(dashboard, visit):
    settings = load_settings().model_copy(update={"home": dashboard.home})
    audit = audit_here(store("WipesAll"), store("EchoesKey"), settings=settings)
    page = visit("audit", audit=audit.id)
    expect(page.locator(".mb-offences")).to_contain_text("A neighbour's fact is gone")
    page.get_by_role("link", name="EchoesKey, isolation: fail").click()
    expect(page.locator(".mb-offences")).to_contain_text("<b>bold</b>")
    page.reload()
    expect(settle(page).locator(".mb-offences")).to_contain_text("search held user")
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(4)


def test_a_double_click_starts_one_audit_which_can_be_cancelled_after_a_reload(dashboard, visit):
    before = len(list_audits(dashboard.db))
    page = visit("audit")
    button(page, "Start the audit").dblclick()
    expect(button(page, "Cancel")).to_be_visible()
    page.reload()
    expect(button(page, "Cancel").or_(button(page, "Download as JSON"))).to_be_visible()
    page.evaluate("[...document.querySelectorAll('button')].find(b => b.innerText == 'Cancel')?.click()")
    expect(button(page, "Download as JSON")).to_be_visible()
    assert len(list_audits(dashboard.db)) == before + 1
