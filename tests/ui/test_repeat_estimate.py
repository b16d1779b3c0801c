import pytest

from tests.support.pages import click, labelled, open_app, text_of
from tests.support.runs import store_run


@pytest.mark.slow
def test_a_repeat_that_costs_money_is_estimated_and_capped_before_it_can_start(db, model_server):
    spec = {"benchmark": "demo", "limit": 2, "answer_model": "gpt-4o", "judge_models": ["gpt-4o"]}
    store_run(db, questions=2, spec=spec)
    with db.write() as session:
        session.connection().exec_driver_sql(
            "UPDATE judging_pass SET judge_json = replace(judge_json, 'judge-model', 'gpt-4o')"
        )
    app = open_app("Scorecard", tab="Verify and repeat")
    assert "Start the repeat" not in [button.label for button in app.button]
    assert "model calls and $" in text_of(click(app, "Estimate the cost"))
    assert "is above" not in text_of(app)
    labelled(app.number_input, "Budget in dollars").set_value(0.001).run()
    assert "is above the budget of $0.001" in text_of(app)
    assert any("--budget 0.001" in code.value for code in app.code)
    assert not labelled(app.button, "Start the repeat").disabled
    assert not [call for call in model_server.calls if call.model]
