from itertools import product

import pytest

from membench.reports.scorecard import build_scorecard
from membench.store.changes import ResultKey
from membench.store.reviews import list_reviews
from membench.store.runs import get_run
from membench.ui.navigation import script_of
from tests.support.pages import click, drawn, enter, labelled, open_app, text_of
from tests.support.runs import store_run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("tab", "words"), [("Passes", "Judging passes"), ("Official verdicts", "This run has no answers yet")]
)
def test_a_link_to_a_part_of_a_tab_opens_it(db, tab, words):
    store_run(db, questions=2, result=lambda *_: {"status": "error"})
    assert words in text_of(open_app("Judge", tab=tab))


def test_overrides_count_repeats_as_questions_does(db):
    run = store_run(db, {"alpha": 1.0}, questions=2, repeats=2)
    app = open_app("Judge", tab="Overrides")
    assert labelled(app.selectbox, "Repeat").options == ["1", "2"]
    labelled(app.text_input, "Question id").set_value("q1")
    click(app, "Override")
    assert [review.repeat for review in list_reviews(db, run.id)] == [0]
    assert labelled(app.selectbox, "Override to withdraw").options == ["q1 · alpha · repeat 1"]


def test_even_the_last_label_can_be_undone_until_the_agreement_is_shown(db):
    run = store_run(db, {"alpha": 1.0}, questions=1)
    app = click(click(open_app("Judge", tab="Blind review"), "Start labelling"), "Wrong")
    assert "Agreement" not in text_of(app)
    assert not app.expander  # The overrides would give verdicts away.
    click(click(click(app, "Undo"), "Right"), "See the agreement")
    assert [review.label for review in list_reviews(db, run.id)] == ["correct"]
    assert "Undo" not in [button.label for button in app.button]


def test_a_label_is_final_once_another_page_has_been_open(db):
    store_run(db, {"alpha": 1.0}, questions=3)
    app = click(click(open_app("Judge", tab="Blind review"), "Start labelling"), "Wrong")
    assert not labelled(app.button, "Undo").disabled
    drawn(app.switch_page(str(script_of("Questions"))).run())
    app.switch_page(str(script_of("Judge")))
    app.session_state["tab"] = app.query_params["tab"] = "Your labels"
    drawn(app.run())
    assert labelled(app.button, "Undo").disabled


def test_labels_that_no_judge_can_be_compared_with_are_reported_as_saved(db):
    store_run(db, {"alpha": 1.0}, questions=3, result=lambda *_: {"answer": "It is.", "verdict": "unjudged"})
    app = click(click(open_app("Judge", tab="Blind review"), "Start labelling"), "Right")
    assert "1 blind label saved" in text_of(click(app, "Stop and see the agreement"))


def test_blind_labels_give_kappa_and_an_override_is_disclosed(db):
    run = store_run(db, {"alpha": 1.0, "beta": 0.0}, questions=3)
    app = open_app("Judge", tab="Overrides")
    click(enter(app, app.number_input, "Sample size", 4), "Start labelling")
    for left in range(4, 0, -1):
        [shown] = [each.value for each in app.html if 'mb-blind"' in each.value]
        assert f"{left} answer" in shown and "alpha" not in shown and "beta" not in shown
        click(app, "Wrong" if "something else" in shown else "Right")
    agreement = text_of(click(app, "See the agreement")).partition("judge-model")[2]
    assert "100.0%" in agreement and " 1.00 " in agreement

    app = open_app("Judge", tab="Overrides")
    labelled(app.text_input, "Question id").set_value("q9")
    assert "no question 'q9'" in text_of(click(app, "Override"))
    seen = {(review.system, review.question_id) for review in list_reviews(db, run.id)}
    system, question = min(set(product(["alpha", "beta"], ["q0", "q1", "q2"])) - seen)
    labelled(app.selectbox, "System").set_value(system)
    labelled(app.text_input, "Question id").set_value(question)
    labelled(app.radio, "Your verdict").set_value("wrong" if system == "alpha" else "correct")
    assert f"{question} {system}" in text_of(click(app, "Override"))
    assert build_scorecard(db, get_run(db, run.id)).disclosure.overrides == 1
    enter(app, app.selectbox, "Override to withdraw", ResultKey(run.id, system, 0, question))
    assert "No overrides" in text_of(click(app, "Withdraw"))
    assert not any(review.overrides for review in list_reviews(db, run.id))
