from playwright.sync_api import expect

from tests.support.dashboard import choose
from tests.support.runs import store_run


def test_the_chosen_run_is_in_the_url_and_follows_to_other_pages(dashboard, visit):
    first = store_run(dashboard.db, spec={"name": "picked first"})
    second = store_run(dashboard.db, spec={"name": "picked second"})
    page = visit("questions", run=second.id)
    choose(page, "Run", first.id)
    page.wait_for_url(f"**/questions?run={first.id}")
    page.get_by_role("link", name="Scorecard").first.click()
    page.wait_for_url(f"**/scorecard?run={first.id}*")


def test_a_link_to_a_deleted_run_says_so(dashboard, visit):
    store_run(dashboard.db)
    expect(visit("questions", run="rgone").get_by_text("There is no run rgone")).to_be_visible()
