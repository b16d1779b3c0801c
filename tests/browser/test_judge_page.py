"""A held key or a double click on the Judge page acts once."""

import pytest
from playwright.sync_api import expect

from membench.store.changes import ResultKey
from membench.store.results import list_passes
from membench.store.reviews import list_reviews, set_override
from tests.support.dashboard import choose, expand, settle
from tests.support.runs import add_pass, store_run

pytestmark = pytest.mark.slow


def test_a_held_key_and_a_double_click_label_one_answer_each(dashboard, visit):
    run = store_run(dashboard.db, {"alpha": 1.0}, questions=9)
    page = visit("judge", run=run.id, tab="Blind review")
    page.get_by_role("button", name="Start labelling").click()

    def left(count):
        expect(page.locator(".mb-blind")).to_contain_text(f"{count} answers to go")
        return settle(page)

    left(9).keyboard.down("y")
    for _ in range(3):
        left(8).keyboard.down("y")  # Without an `up`, the browser marks it as a repeat.
    page.keyboard.up("y")
    left(8).get_by_role("button", name="Wrong").click()
    left(7).get_by_role("button", name="Right").dispatch_event("click", {"detail": 2})
    page.keyboard.press("u")
    left(8).get_by_role("button", name="Stop and see").click()
    expect(page.get_by_role("row", name="judge-model")).to_be_visible()
    assert [review.label for review in list_reviews(dashboard.db, run.id)] == ["correct"]


def test_a_double_click_withdraws_one_override_and_discards_one_pass(dashboard, visit):
    run = store_run(dashboard.db, {"alpha": 1.0}, questions=3)
    add_pass(dashboard.db, run, lambda *_: "correct", model="gpt-4o")
    for question in ("q0", "q1", "q2"):
        set_override(dashboard.db, ResultKey(run.id, "alpha", 0, question), "wrong")
    page = visit("judge", run=run.id, tab="Overrides")
    choose(page, "Override to withdraw", "q0")
    withdraw = page.get_by_role("button", name="Withdraw", exact=True)
    expect(withdraw).to_be_enabled()
    withdraw.dblclick(delay=150)
    expect(page.get_by_role("row", name="q0")).to_be_hidden()
    expect(withdraw).to_be_disabled()
    assert [review.question_id for review in list_reviews(dashboard.db, run.id)] == ["q1", "q2"]

    page.get_by_role("tab", name="Verdicts").click()
    expand(page, "Discard a pass").get_by_role("button", name="Discard pass 2").dblclick()
    expect(page.get_by_text("Judging pass 2, by gpt-4o, was discarded")).to_be_visible()
    assert [each.number for each in list_passes(dashboard.db, run.id)] == [1]
