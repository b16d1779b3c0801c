"""The judge here is the scripted loopback server, so these test the page and not any real model."""

import json
from itertools import product

import pytest
from playwright.sync_api import expect

from membench.reports.scorecard import build_scorecard
from membench.store.changes import ResultKey
from membench.store.report_cards import list_cards
from membench.store.results import list_passes
from membench.store.reviews import list_reviews, set_override
from membench.store.runs import get_run
from tests.support.dashboard import Dashboard, choose, enter, expand, settle
from tests.support.judging import demo_answers
from tests.support.model_server import ModelServer, plausible_reply
from tests.support.runs import add_pass, store_run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory):
    """The model gpt-4o says YES to everything."""
    with (
        ModelServer(lambda call: "YES" if call.model == "gpt-4o" else plausible_reply(call)) as models,
        Dashboard(
            tmp_path_factory.mktemp("judge"), OPENAI_BASE_URL=models.url, OPENAI_API_KEY=models.key
        ) as app,
    ):
        yield app


def upload_lines(page, name, rows, place=0):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    file = {"name": name, "mimeType": "application/jsonl", "buffer": content}
    page.locator("input[type=file]").nth(place).set_input_files(file)
    expect(page.get_by_text(name)).to_be_visible()
    settle(page)


def test_a_second_pass_takes_every_option_and_shows_that_the_winner_changes(server, visit):
    run = store_run(server.db, {"alpha": 1.0, "beta": 0.0}, questions=20)
    prompt = "Is {prediction} the answer {gold} to {question}?"
    page = visit("judge", server=server, run=run.id)
    page.get_by_role("combobox", name="Judge models").click()
    page.get_by_role("option", name="gpt-4o", exact=True).click()
    page.keyboard.press("Escape")
    expand(page, "Style, double check and prompt").get_by_text("Double check", exact=True).click()
    enter(page, "Judge prompt", prompt)
    settle(page).get_by_role("button", name="Estimate the cost").click()
    expect(page.get_by_text("About 128 model calls")).to_be_visible()
    settle(page).get_by_role("button", name="Add a pass").click()
    expect(page.get_by_text("pass 1 names alpha and pass 2 names no winner")).to_be_visible()
    expect(page.get_by_role("row", name="judge-model")).to_contain_text("50.0% of 40")
    judge = list_passes(server.db, run.id)[-1].judge
    assert (judge.models, judge.double_check, judge.prompt) == (("gpt-4o",), True, prompt)


def test_a_judge_that_always_says_yes_fails_on_the_users_own_probes(server, visit):
    run = add_pass(server.db, store_run(server.db), lambda *_: "correct", model="gpt-4o")
    page = visit("judge", server=server, run=run.id)
    expect(page.get_by_role("row", name="gpt-4o")).to_contain_text("passed")
    page.get_by_role("tab", name="Report card").click()
    page.get_by_text("My own file").click()
    probes = [
        {
            "question": f"Which is {n}?",
            "gold": f"item {n}",
            "prediction": f"item {n + n % 2}",
            "correct": n % 2 == 0,
        }
        for n in range(24)
    ]
    upload_lines(page, "mine.jsonl", probes)
    page.get_by_role("button", name="Test the judge").click()
    expect(page.get_by_role("alert")).to_contain_text("accepted 12 of 12 (100.0%) wrong ones")
    expect(page.get_by_role("heading", name="Some of its mistakes")).to_be_visible()
    assert list_cards(server.db)[0].card["result"] == "fail"
    page.get_by_role("tab", name="Verdicts").click()
    expect(page.get_by_role("row", name="gpt-4o")).to_contain_text("fail")


def test_a_report_card_is_estimated_paused_by_its_budget_and_carried_on_after_a_reload(server, visit):
    run = add_pass(server.db, store_run(server.db), lambda *_: "correct", model="gpt-4o")
    cards = len(list_cards(server.db))
    page = visit("judge", server=server, run=run.id, tab="Report card")
    expand(page, "Budget, prices and model options")
    enter(page, "Budget in dollars", 0.03)
    settle(page).get_by_role("button", name="Estimate the cost").click()
    expect(page.get_by_text("is above the budget of $0.03")).to_be_visible()
    settle(page).get_by_role("button", name="Test the judge").click()
    expect(page.get_by_text("no saved verdict is paid for twice")).to_be_visible()
    page.reload()
    expect(page.get_by_text("The budget of $0.03 is reached")).to_be_visible()
    settle(page).get_by_role("button", name="Test the judge").click()
    expect(page.get_by_text("product-generated from 50 gold answers")).to_be_visible()
    assert len(list_cards(server.db)) == cards + 1


def test_blind_labels_give_kappa_and_an_override_is_disclosed(server, visit):
    run = store_run(server.db, {"alpha": 1.0, "beta": 0.0}, questions=3)
    page = visit("judge", server=server, run=run.id, tab="Blind review")
    enter(page, "Sample size", 4)
    page.get_by_role("button", name="Start labelling").click()
    for left in range(4, 0, -1):
        item = page.locator(".mb-blind", has_text=f"right? {left} answer")
        shown = item.inner_text()
        assert "alpha" not in shown and "beta" not in shown
        settle(page).get_by_role("button", name="Wrong" if "something else" in shown else "Right").click()
    page.get_by_role("button", name="See the agreement", exact=True).click()
    expect(page.get_by_role("row", name="judge-model")).to_contain_text("100.0%")
    expect(page.get_by_role("cell", name="1.00", exact=True)).to_be_visible()

    expand(page, "Override the judge's verdicts")
    enter(page, "Question id", "q9")
    page.get_by_role("button", name="Override", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("no question 'q9'")
    labelled = {(review.system, review.question_id) for review in list_reviews(server.db, run.id)}
    system, question = min(set(product(["alpha", "beta"], ["q0", "q1", "q2"])) - labelled)
    choose(page, "System", system)
    enter(page, "Question id", question)
    page.get_by_text("Wrong" if system == "alpha" else "Correct", exact=True).click()
    page.get_by_role("button", name="Override", exact=True).click()
    expect(page.get_by_role("row", name=question)).to_contain_text(system)
    assert build_scorecard(server.db, get_run(server.db, run.id)).disclosure.overrides == 1
    choose(page, "Override to withdraw", question)
    page.get_by_role("button", name="Withdraw", exact=True).click()
    expect(page.get_by_text("No overrides")).to_be_visible()
    assert not any(review.overrides for review in list_reviews(server.db, run.id))


def test_a_held_key_and_a_double_click_label_one_answer_each(server, visit):
    run = store_run(server.db, {"alpha": 1.0}, questions=9)
    page = visit("judge", server=server, run=run.id, tab="Blind review")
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
    assert [review.label for review in list_reviews(server.db, run.id)] == ["correct"]


def test_a_double_click_withdraws_one_override(server, visit):
    run = store_run(server.db, {"alpha": 1.0}, questions=3)
    for question in ("q0", "q1", "q2"):
        set_override(server.db, ResultKey(run.id, "alpha", 0, question), "wrong")
    page = visit("judge", server=server, run=run.id, tab="Overrides")
    choose(page, "Override to withdraw", "q0")
    withdraw = page.get_by_role("button", name="Withdraw", exact=True)
    expect(withdraw).to_be_enabled()
    withdraw.dblclick(delay=150)
    expect(page.get_by_role("row", name="q0")).to_be_hidden()
    expect(withdraw).to_be_disabled()
    assert [review.question_id for review in list_reviews(server.db, run.id)] == ["q1", "q2"]


def test_outside_answers_are_scored_and_then_given_official_verdicts(server, visit):
    answers = demo_answers(6)
    page = visit("judge", server=server, tab="Outside answers")
    upload_lines(page, "theirs.jsonl", answers)
    page.get_by_role("button", name="Score the answers").click()
    expect(page.locator(".mb-verdict")).to_contain_text("the scores are lexical matches")
    expect(page.get_by_text("This run is still going")).to_be_hidden()

    page.goto(server.address("judge", run="latest"))
    expand(page, "Import official verdicts, or others made elsewhere")
    expect(page.get_by_role("button", name="Import as a pass")).to_be_disabled()
    upload_lines(page, "verdicts.jsonl", [row | {"correct": at > 0} for at, row in enumerate(answers)])
    page.get_by_role("button", name="Import as a pass").click()
    expect(page.get_by_text("Imported as pass 1.")).to_be_visible()
    card = build_scorecard(server.db, get_run(server.db, "latest"))
    assert (card.judging.source, card.systems[0].counts.correct) == ("imported", 5)


def test_an_unwanted_pass_is_discarded_in_plain_view(server, visit):
    run = add_pass(server.db, store_run(server.db), lambda *_: "correct", model="gpt-4o")
    page = visit("judge", server=server, run=run.id)
    expand(page, "Discard a pass")
    settle(page).get_by_role("button", name="Discard pass 2").dblclick()
    expect(page.get_by_text("Judging pass 2, by gpt-4o, was discarded")).to_be_visible()
    assert [each.number for each in list_passes(server.db, run.id)] == [1]
