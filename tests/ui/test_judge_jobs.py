"""The Judge page's jobs. The judge is the scripted loopback server, so no real model is tested."""

import json
import re

import pytest

from membench.reports.scorecard import build_scorecard
from membench.reports.wording import ABSENT
from membench.store.report_cards import list_cards
from membench.store.results import list_passes
from membench.store.runs import get_run
from tests.support.judging import demo_answers
from tests.support.model_server import Raw
from tests.support.pages import after_jobs, click, drawn, labelled, open_app, text_of, upload
from tests.support.runs import add_pass, store_run

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def always_yes(model_server):
    model_server.reply = lambda call: "YES"


@pytest.fixture
def judged(db):
    return add_pass(db, store_run(db, questions=4), lambda *_: "correct", model="gpt-4o")


def upload_lines(app, label, name, rows):
    return upload(app, label, name, "".join(json.dumps(row) + "\n" for row in rows).encode())


def test_a_second_pass_takes_every_option_and_shows_that_the_winner_changes(db):
    run = store_run(db, {"alpha": 1.0, "beta": 0.0}, questions=20)
    prompt = "Is {prediction} the answer {gold} to {question}?"
    app = open_app("Judge")
    labelled(app.multiselect, "Judge models").set_value(["gpt-4o"])
    labelled(app.checkbox, "Double check").check()
    drawn(labelled(app.text_area, "Judge prompt").set_value(prompt).run())
    assert "About 128 model calls" in text_of(click(app, "Estimate the cost"))
    shown = text_of(after_jobs(click(app, "Add a pass")))
    assert "pass 1 names alpha and pass 2 names no winner" in shown and "50.0% of 40" in shown
    judge = list_passes(db, run.id)[-1].judge
    assert (judge.models, judge.double_check, judge.prompt) == (("gpt-4o",), True, prompt)


def test_a_judge_that_never_replies_is_reported_and_changes_nothing(db, model_server):
    model_server.reply = lambda call: Raw(404, {"error": {"message": "No such", "code": "model_not_found"}})
    run = store_run(db, questions=4)
    app = drawn(labelled(open_app("Judge").multiselect, "Judge models").set_value(["gpt-4o"]).run())
    assert "no pass was added" in text_of(after_jobs(click(app, "Add a pass")))
    assert (get_run(db, run.id).state, len(list_passes(db, run.id))) == ("finished", 1)


def test_a_judge_that_always_says_yes_fails_on_the_users_own_probes(db, judged):
    def check_and_card():
        return re.search(r"gpt-4o \(.*?\) (\S+) (\S+)", text_of(open_app("Judge"))).groups()

    assert check_and_card() == ("passed", ABSENT)
    app = open_app("Judge", tab="Report card")
    drawn(labelled(app.radio, "Test answers").set_value("My own file").run())
    probes = [
        {"question": f"Which is {n}?", "gold": f"item {n}", "prediction": f"item {n + n % 2}"}
        | {"correct": n % 2 == 0}
        for n in range(24)
    ]
    shown = text_of(
        after_jobs(click(upload_lines(app, "Your test answers", "mine.jsonl", probes), "Test the judge"))
    )
    assert "accepted 12 of 12 (100.0%) wrong ones" in shown and "Some of its mistakes" in shown
    assert list_cards(db)[0].card["result"] == "fail"
    assert check_and_card() == ("failed", "failed")  # A failed card overrules the check.


def test_a_report_card_is_estimated_paused_by_its_budget_and_carried_on_after_a_reload(db, judged):
    app = open_app("Judge", tab="Report card")
    drawn(labelled(app.number_input, "Budget in dollars").set_value(0.03).run())
    assert "is above the budget of $0.03" in text_of(click(app, "Estimate the cost"))
    assert "no saved verdict is paid for twice" in text_of(after_jobs(click(app, "Test the judge")))
    app = open_app("Judge", **app.query_params)
    assert "The budget of $0.03 is reached" in text_of(app)
    assert "product-generated from 50 gold answers" in text_of(after_jobs(click(app, "Test the judge")))
    assert len(list_cards(db)) == 1


def test_outside_answers_are_scored_and_then_given_official_verdicts(db):
    answers = demo_answers(6)
    app = upload_lines(open_app("Judge", tab="Outside answers"), "Answers file", "theirs.jsonl", answers)
    assert "the scores are lexical matches" in text_of(after_jobs(click(app, "Score the answers")))

    app = open_app("Judge", tab="Official verdicts")
    assert labelled(app.button, "Import as a pass").disabled
    upload_lines(
        app, "Verdicts 1", "verdicts.jsonl", [row | {"correct": at > 0} for at, row in enumerate(answers)]
    )
    assert "Imported as pass 1." in text_of(click(app, "Import as a pass"))
    card = build_scorecard(db, get_run(db, "latest"))
    assert (card.judging.source, card.systems[0].counts.correct) == ("imported", 5)
