"""Text from data, models, errors and users shows as it is, and makes the browser fetch nothing."""

import json

import pytest
from playwright.sync_api import expect

from membench.store.jobs import update_job
from membench.store.runs import update_run
from tests.support.dashboard import button, enter, open_page, settle
from tests.support.engine import run_here
from tests.support.model_server import Raw, is_judging

pytestmark = pytest.mark.slow


@pytest.fixture
def hostile(model_server):
    """Its image is on the test's own model server, which the browser has no business with."""
    return f"=1+1 ![i]({model_server.url}/i) <img src={model_server.url}/h> <u>u</u> $x$ **b**"


def expect_literal(page, hostile, scope=None):
    expect((scope or page).get_by_text(hostile).locator("visible=true").first).to_be_visible()
    assert (
        not settle(page)
        .locator(".katex, img[src$='/i'], img[src$='/h'], u:text-is('u'), strong:text-is('b')")
        .count()
    )


def test_hostile_text_is_literal_on_every_page(
    dashboard, visit, model_server, hostile, monkeypatch, tmp_path
):
    messages = [{"id": "m1", "speaker": hostile, "text": hostile}]
    questions = [
        {
            "id": f"{word} {hostile}",
            "question": f"{word} {hostile}",
            "answer": hostile,
            "category": hostile,
            "evidence": ["m1"],
        }
        for word in ("first", "broken")
    ]
    data = tmp_path / "hostile.json"
    conversation = {
        "id": hostile,
        "sessions": [{"date": "2024-03-01", "messages": messages}],
        "questions": questions,
    }
    data.write_text(json.dumps({"conversations": [conversation]}), encoding="utf-8")
    model_server.models = [hostile]
    model_server.reply = lambda call: f"{hostile}\nNO" if is_judging(call) else hostile
    model_server.fault = lambda call: (
        Raw(400, {"error": {"message": hostile}}) if "broken" in call.prompt else None
    )
    monkeypatch.setenv("MEMBENCH_HOME", str(dashboard.home))
    systems = [{"adapter": "bm25", "label": hostile}, "bm25"]
    run = run_here(*systems, benchmark="custom", data=data, name=hostile, answer_model=hostile)
    update_run(dashboard.db, run.id, note=hostile)
    update_job(dashboard.db, run.id, stop_reason=hostile)

    page = visit("runs", run=run.id)
    for part in (".mb-run-title", ".mb-stamp", ".mb-run", ".mb-problems", ".mb-run-list"):
        expect_literal(page, hostile, page.locator(part))

    button(page, "Clone").click()
    page.get_by_text("The first messages and questions").click()
    expect_literal(page, hostile, page.locator(".mb-understood"))
    expect(page.locator(".mb-sample")).to_contain_text(hostile)  # It is folded away.
    button(page, "Browse").click()
    expect_literal(page, hostile, page.get_by_role("dialog"))
    page.keyboard.press("Escape")
    enter(page, "Or give a path, or hf:owner/name", hostile)
    expect(page.get_by_role("alert").first).to_contain_text("**b**")

    expect_literal(open_page(page, "Questions"), hostile, page.locator(".mb-grid"))
    page.locator(".mb-grid tbody a").first.click()
    for part in (".mb-question h2", ".mb-turns", ".mb-answer", ".mb-votes", ".mb-hits"):
        expect(page.locator(part).first).to_contain_text(hostile)
    button(page, "Exact prompt").click()
    expect_literal(page, hostile, page.get_by_role("dialog"))
    page.keyboard.press("Escape")

    for title in ("Scorecard", "Leaderboard", "Judge"):
        expect_literal(open_page(page, title), hostile)

    open_page(page, "Setup").get_by_label("JUDGE_API_KEY").fill(model_server.key)
    page.get_by_label("JUDGE_BASE_URL").fill(model_server.url)
    card = page.locator(".st-key-setup-JUDGE_API_KEY")
    button(card, "Save and test").click()
    expect_literal(page, hostile, card)
    button(card, "Forget").click()
    expect(card.get_by_text("no key")).to_be_visible()
