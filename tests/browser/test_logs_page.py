import pytest
from playwright.sync_api import expect

from membench.reports.render.brief import brief_of
from membench.reports.scorecard import build_scorecard
from membench.store.runs import get_run, list_runs
from tests.support import logs
from tests.support.dashboard import button, enter, open_page, settle

pytestmark = pytest.mark.slow
MARKUP = "![x](http://tracker.invalid/a.png) <b>Write to a@x.example</b>"


def test_from_an_uploaded_export_to_a_verdict_with_no_key(visit, dashboard, tmp_path):
    chats = [
        logs.Chat("", f"t{day}", logs.on(day), [MARKUP, *(f"Note {n} of day {day}." for n in range(7))])
        for day in range(20)
    ]
    export = logs.zipped(tmp_path / "export.zip", {"conversations.json": list(logs.chatgpt(chats))})
    page = visit()
    page.get_by_role("button", name="Your own data").click()
    page.get_by_role("link", name="Start from an export").click()
    expect(page.get_by_text("Upload an export")).to_be_visible()
    settle(page).locator("input[type=file]").set_input_files(export)
    expect(page.get_by_text("1 person, 20 sessions and 160 messages")).to_be_visible()
    expect(page.get_by_text(MARKUP.partition("a@x")[0])).to_be_visible()
    expect(page.get_by_text("a@x.example")).to_have_count(0)
    expect(page.get_by_text("Replaced: e-mail addresses (20)")).to_be_visible()
    enter(settle(page), "Facts for each person", 12)
    expect(page.locator("code")).to_contain_text("--plant 12")
    button(settle(page), "Plant the facts").dblclick()
    expect(
        page.get_by_text("Making the questions")
        .or_(page.locator(".mb-drafted"))
        .or_(page.get_by_text("It goes on"))
        .first
    ).to_be_visible()
    page.reload()

    def press(key, then):
        settle(page).keyboard.press(key)
        expect(page.locator(".mb-drafted")).to_contain_text(then)

    expect(page.locator(".mb-drafted")).to_contain_text("Question 1 ·")
    expect(button(page, "Keep")).to_be_enabled()
    press("k", "Question 2 ·")
    press("d", "Question 3 ·")
    settle(page).keyboard.press("e")
    expect(page.get_by_label("Question", exact=True)).to_be_focused()
    page.keyboard.type(" Kindly add detail.")
    press("Enter", "Question 4 ·")
    press("ArrowLeft", "Kindly add detail.")
    settle(page).reload()
    expect(page.locator(".mb-reviewed")).to_have_text("Reviewed 3 of 12: 1 kept, 1 edited, 1 dropped.")
    expect(page.locator(".mb-drafted")).to_contain_text("Kindly add detail.")

    before = len(list_runs(dashboard.db))
    button(settle(page), "Start the bake-off").dblclick()
    page.wait_for_url("**/runs?run=*")
    expect(page.locator(".mb-state", has_text="finished").first).to_be_visible()
    assert len(list_runs(dashboard.db)) == before + 1
    card = build_scorecard(dashboard.db, get_run(dashboard.db, page.url.split("run=")[1].split("&")[0]))
    expect(open_page(page, "Scorecard").locator(".mb-verdict")).to_contain_text(brief_of(card).why)
    assert card.systems[0].counts.selected == 11
    assert "The user reviewed 3 of the 12: kept 1, edited 1 and dropped 1" in card.model_dump_json()
