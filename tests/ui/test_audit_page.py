import pytest

from membench.store.audits import get_audit
from membench.store.jobs import list_jobs
from tests.support.audits import audit_here
from tests.support.engine import database
from tests.support.flawed_stores import store
from tests.support.pages import after_jobs, click, drawn, labelled, open_app, text_of

pytestmark = pytest.mark.slow


def test_an_audit_is_estimated_and_held_to_the_budget_in_the_form(model_server):
    app = open_app("Audit")
    labelled(app.multiselect, "Systems").set_value(["dense:embeddings=endpoint"])
    labelled(app.number_input, "Budget in dollars").set_value(0.0)
    assert "is above the budget of $0" in text_of(click(drawn(app.run()), "Estimate the cost"))
    assert list_jobs(database()) == []
    assert "The budget of $0 is reached" in text_of(after_jobs(click(app, "Start the audit")))
    assert (get_audit(database(), "latest").document["state"], model_server.calls) == ("stopped", [])


def test_a_bad_size_is_named_as_the_form_names_it():
    app = open_app("Audit")
    labelled(app.text_input, "Multiples of the history").set_value("0, 10")
    assert "Multiples of the history: the value should be greater" in text_of(drawn(app.run()))


def test_a_leak_seen_in_another_check_gets_a_cell_and_says_that_it_is_a_sample():
    audit_here("bm25", store("Unfiltered"), checks=["neighbours"])
    assert "This is a sample: 10 of the" in text_of(open_app("Audit"))
