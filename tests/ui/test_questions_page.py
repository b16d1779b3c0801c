import json

import pytest

from membench.store.jobs import own_job
from membench.store.reviews import list_reviews
from tests.support.engine import MODEL, run_here
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.support.runs import add_pass, store_run
from tests.support.samples import write_beam_case

pytestmark = pytest.mark.slow


def test_text_is_found_in_any_case_and_the_filter_goes_into_the_url(db):
    run = store_run(db, question=lambda index: {"gold": "Café ÉCLAIR"} if index == 7 else {})
    app = open_app("Questions")
    drawn(labelled(app.text_input, "Search").set_value("éclair").run())
    assert "1 question " in text_of(app)
    assert "What is fact 7?" in text_of(app)
    assert app.query_params == {"run": run.id, "text": "éclair"}
    assert "40 questions" in text_of(click(app, "Clear filters"))


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"run": "rgone"}, "There is no run rgone"),
        ({"question": "q999"}, "no question q999"),
        ({"system": "gamma", "show": "failed"}, "no system gamma"),
        ({"against": "rgone", "show": "fixed"}, "no other run rgone"),
        ({"category": "none such"}, "No question matches"),
        ({"page": "99", "show": "nonsense"}, "101–120 of 120"),
        ({"page": "²"}, "1–50 of 120"),
        ({"question": "q3", "repeat": "-1"}, "What is fact 3?"),
        ({"cause": "misread"}, "The evidence for the answer was shown, yet the reply was wrong."),
    ],
)
def test_any_url_gets_a_page_or_an_explanation(db, parameters, words):
    store_run(db, questions=120)
    assert words in text_of(open_app("Questions", **parameters))


def test_two_quick_changes_both_count_though_the_url_lags(db):
    run = store_run(db)
    app = open_app("Questions")
    labelled(app.selectbox, "Category").set_value("temporal").run()
    del app.query_params["category"]
    labelled(app.selectbox, "System").set_value("beta").run()
    assert app.query_params == {"run": run.id, "category": "temporal", "system": "beta"}


@pytest.mark.parametrize("title", ["Runs", "Questions"])
@pytest.mark.parametrize(
    "shape", [{"judged": False}, {"kind": "answers"}, {"repeats": 3}, {"state": "paused"}], ids=str
)
def test_every_kind_of_run_draws(db, title, shape):
    store_run(db, questions=4, **shape)
    assert "beta" in text_of(open_app(title, question="q1", repeat="2"))


def test_leaving_a_question_returns_to_its_page_of_the_grid(db):
    store_run(db, questions=120)
    app = click(open_app("Questions", question="q49"), "Next")
    assert "51–100 of 120" in text_of(click(app, "Grid"))


def test_two_runs_are_compared_with_their_differences_named(db):
    old = store_run(db, result=lambda *_: {"right": False})
    new = store_run(db, spec={"k": 20}, result=lambda _, __, index: {"right": index < 3})
    words = text_of(open_app("Questions", run=new.id, against=old.id, show="fixed"))
    assert "3 questions" in words
    assert f"k differs: 20 in {new.id}; 10 in {old.id}" in words
    assert f"alpha in {old.id}" in text_of(open_app("Questions", run=new.id, against=old.id, question="q0"))


def test_an_override_is_stored_and_shown_beside_every_pass(db):
    run = add_pass(db, store_run(db, result=lambda *_: {"right": False}), lambda *_: "wrong")
    app = open_app("Questions", {"question_action": "override:1"}, question="q0")
    labelled(app.text_input, "Reason").set_value("It is a synonym.")
    words = text_of(click(app, "Count as correct"))
    assert [(each.system, each.label) for each in list_reviews(db, run.id)] == [("beta", "correct")]
    assert "Judge 1: wrong" in words
    assert "Judge 2: wrong (counts)" in words
    assert "Your override: correct It is a synonym." in words
    assert text_of(open_app("Questions")).count("✓✎ Correct, overridden") == 1


def test_a_leak_that_was_judged_right_is_counted_listed_and_marked(db):
    def result(system, _, index):
        return {"right": index != 0, "leaks": int(system == "alpha" and index < 3)}

    store_run(db, questions=5, result=result)
    words = text_of(open_app("Questions", cause="leak"))
    assert "Leaked another conversation 3 " in words and " 3 questions" in words
    assert words.count("✓⚠ Correct, leaked") == 2


def test_a_pair_counts_the_causes_of_the_wrong_system_alone(db):
    def result(system, *_):
        return {"right": system == "a", "leaks": int(system == "c"), "split": system == "b"}

    store_run(db, dict.fromkeys("abc", 0.5), questions=2, result=result)
    words = text_of(open_app("Questions", show="pair", right="a", wrong="b"))
    assert "Why b failed Judges disagree 2 2 questions" in words


def test_errors_and_unfinished_work_are_not_shown_as_wrong(db):
    rows = {
        "alpha": {"status": "error", "error": "It hung.", "error_phase": "search"},
        "beta": {"status": "pending"},
    }
    run = store_run(db, state="running", result=lambda system, *_: rows[system])
    with own_job(db, run.id):
        words = text_of(open_app("Questions", question="q0"))
    assert "alpha ! error Failed to search It hung." in words
    assert "beta … pending" in words


def test_cuts_and_the_exact_prompt_are_shown(model_server):
    run_here(answer_model=MODEL, cases=["demo-bakery"], context_tokens=100)
    app = open_app("Questions", {"question_action": "prompt:0"}, question="demo-bakery#0")
    assert "cut by the context size" in text_of(app)
    assert app.code[0].value in [call.prompt.strip("\n") for call in model_server.calls]


def test_each_rubric_item_shows_its_verdict(model_server, tmp_path, db):
    write_beam_case(tmp_path / "1")
    run_here(benchmark="beam", data=tmp_path / "1", answer_model=MODEL)
    query = "SELECT question_id, items FROM verdict WHERE items != '[]'"
    question, items = db.rows(query)[0]
    item, score = json.loads(items)[0]
    assert f"{score:g} {item}" in text_of(open_app("Questions", question=question))
