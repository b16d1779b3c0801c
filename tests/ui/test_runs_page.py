from time import sleep

import pytest

from membench.errors import InputError
from membench.spec import SystemSpec
from membench.store.jobs import cancel_requested, mark_stopped, own_job, update_job
from membench.store.progress import SystemProgress
from membench.store.results import list_passes
from membench.store.runs import get_run, list_runs, update_run
from membench.store.tables import Job
from membench.ui import loading
from membench.ui.runs import actions
from membench.ui.runs.pace import ProgressSnapshot, duration, extrapolate
from tests.support.engine import run_here
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.support.runs import add_pass, store_run

pytestmark = pytest.mark.slow


def test_a_run_in_progress_shows_its_phases_scores_and_errors_and_can_be_cancelled(db):
    def result(system, _, index):
        failed = {"status": "error", "error": "It hung.", "error_phase": "search"}
        return (
            {"status": "pending"}
            if index >= 10
            else failed
            if (system, index) == ("beta", 0)
            else {"right": True}
        )

    run = store_run(db, state="running", result=result, spec={"budget": 5})
    update_job(db, run.id, cap_usd=5)
    with own_job(db, run.id):
        app = open_app("Runs")
        words = text_of(app)
        click(app, "Cancel")
    for expected in (
        "Results 20 / 80",
        "of $5.00",
        "Accuracy so far",
        "100.0% n=9",
        "beta · q0 · search It hung.",
    ):
        assert expected in words
    assert cancel_requested(db, run.id)


@pytest.mark.parametrize("kind", ["audit", "draft", "report card", "doctor"])
def test_any_job_is_followed_and_cancelled_in_a_home_without_runs(db, kind):
    figures = {"task": "Asking", "done": 3, "total": 8, "spent_usd": 0.25, "cap_usd": 10}
    with db.write() as session:
        session.add(Job(id="j1", kind=kind, title="<b>mine</b>", state="running", **figures))
    with own_job(db, "j1"):
        app = open_app("Runs")
        assert f"{kind.capitalize()} <b>mine</b>" in text_of(app)
        assert "running Asking: 3 of 8 · Spent $0.25 (cap $10.00)" in text_of(app)
        assert any("job=j1" in each.proto.query_string for each in app.get("page_link"))
        click(app, "Cancel")
        assert cancel_requested(db, "j1")
        mark_stopped(db, "j1", "cancelled", "Cancelled.")
    words = text_of(drawn(app.run()))
    assert labelled(app.expander, "Other jobs").proto.expanded
    assert words.lower().count("cancelled") == 1
    mark_stopped(db, "j1", "paused", "The budget is spent.")
    assert "The budget is spent." in text_of(drawn(app.run()))


def test_a_stopped_run_has_one_count_of_unjudged_answers_and_its_notes_folded(db):
    def result(system, *_):
        return {"verdict": "unjudged" if system == "alpha" else None}

    plan = {"warnings": ["First.", "See `membench resume`."]}
    run = store_run(db, questions=4, state="cancelled", result=result, plan=plan)
    update_job(db, run.id, stop_reason="Cancelled.")
    app = open_app("Runs")
    words = text_of(app)
    assert "8 unjudged answers" in words and "Unjudged 8" in words
    assert words.count("4 / 4 4 / 4 0 / 4") == 2  # Retrieved, answered and judged.
    assert "Cancelled." not in words and "See Resume on the Runs page." in words
    assert not labelled(app.expander, "2 notes on this run").proto.expanded


def test_a_hosted_systems_hidden_cost_is_not_shown_as_zero(db):
    store_run(db, {"hosted": {"remote": True}}, judged=False)
    assert "Spent unknown" in text_of(open_app("Runs"))


def test_a_run_whose_process_died_shows_as_interrupted(db):
    store_run(db, state="running")
    assert "interrupted" in text_of(open_app("Runs"))


def test_a_run_is_named_and_deleted(db):
    kept, doomed = store_run(db), store_run(db)
    app = open_app("Runs")
    labelled(app.text_input, "Name").set_value(" Baseline ")
    labelled(app.text_area, "Note").set_value("Before the change.")
    click(app, "Save")
    assert (get_run(db, doomed.id).name, get_run(db, doomed.id).note) == ("Baseline", "Before the change.")
    click(app, "Delete for good")
    assert [run.id for run in list_runs(db)] == [kept.id] == [app.query_params["run"]]


def test_a_run_is_judged_again(db, model_server):
    run = store_run(db, questions=2)
    app = open_app("Runs", {f"rejudging:{run.id}": True})
    drawn(labelled(app.multiselect, "Judge models").set_value(["gpt-4o"]).run())
    click(app, "Add a pass")
    with own_job(db, run.id, wait_s=120):
        assert [each.judge.models for each in list_passes(db, run.id)] == [("judge-model",), ("gpt-4o",)]


def test_a_report_is_loaded_again_only_when_its_run_has_changed(db):
    run = store_run(db)
    report = loading.report_of(run)
    assert loading.report_of(run) is report
    assert loading.report_of(add_pass(db, run, lambda *_: "wrong")).card.run.pass_number == 2


def test_a_slow_report_of_a_run_in_progress_is_refreshed_behind_the_page(db, monkeypatch):
    monkeypatch.setattr(loading, "_QUICK_S", -1)
    monkeypatch.setattr(loading, "_REST", 0)
    run = store_run(db, state="running")
    with own_job(db, run.id):
        old = loading.report_of(run)
        update_run(db, run.id, name="Changed")
        assert loading.report_of(get_run(db, run.id)) is old
        while loading.report_of(get_run(db, run.id)).card.run.name != "Changed":
            sleep(0.02)
    assert loading.report_of(get_run(db, run.id)).card.run.state == "interrupted"


def test_resume_asks_for_the_secret_that_was_not_stored_and_takes_a_new_budget(db, monkeypatch):
    entry = SystemSpec.parse("http:url=http://127.0.0.1:1,api_key=hunter2-hunter2")
    run = store_run(db, {"http": 0.5}, state="paused", spec={"adapters": [entry.redacted()], "budget": 1})

    def resume_run(run_id, _, adapters, **changes):
        raise InputError(f"Asked for {run_id} {adapters == [entry]} {changes}")

    monkeypatch.setattr(actions, "resume_run", resume_run)
    app = open_app("Runs")
    labelled(app.number_input, "Budget in dollars").set_value(3)
    app.text_input(f"secret:{run.id}:0:api_key").set_value("hunter2-hunter2")
    assert f"Asked for {run.id} True {{'budget': 3.0}}" in text_of(click(app, "Resume the run"))


@pytest.mark.parametrize(("removed", "changes"), [(False, {}), (True, {"budget": "none"})])
def test_resume_keeps_the_cap_unless_it_is_removed(db, monkeypatch, removed, changes):
    store_run(db, state="paused", spec={"budget": 0.002})

    def resume_run(*_, **given):
        raise InputError(f"Changes: {given}.")

    monkeypatch.setattr(actions, "resume_run", resume_run)
    app = open_app("Runs")
    field = labelled(app.number_input, "Budget in dollars")
    assert (field.proto.default, field.proto.format) == (0.002, "%g")
    labelled(app.checkbox, "Remove the cap").set_value(removed)
    assert f"Changes: {changes}." in text_of(click(app, "Resume the run"))


def test_a_paused_run_is_estimated_and_refused_for_a_missing_price_in_the_pages_words(db, model_server):
    run = run_here(limit=2, answer_model="home-made", budget=0, prices={"home-made": (1, 1)})
    assert run.state == "paused"
    app = click(open_app("Runs"), "Estimate the cost")
    assert "is above the budget of $0" in text_of(app)

    update_run(db, run.id, spec_json=run.spec_json | {"prices": {}})
    words = text_of(click(drawn(app.run()), "Resume the run"))
    assert "home-made has no known price" in words
    assert f'under "{app.expander[0].label}"' in words
    assert not [call for call in model_server.calls if call.model]


def test_a_resume_that_lacks_its_key_points_to_setup(db, monkeypatch):
    store_run(db, state="paused")

    def resume_run(*_):
        raise InputError("Set OPENAI_API_KEY.")

    monkeypatch.setattr(actions, "resume_run", resume_run)
    app = click(open_app("Runs"), "Resume the run")
    assert "Enter it on the Setup page" in [each.proto.label for each in app.get("page_link")]


def at(time, *systems):
    return ProgressSnapshot(
        time, [SystemProgress("s", 100, ingested, 0, 0, 0, 0, 0, settled) for ingested, settled in systems]
    )


@pytest.mark.parametrize(
    ("first", "now", "left"),
    [
        (at(0, (0, 0), (0, 0)), at(10, (5, 50), (2, 20)), 40),
        (at(0, (8, 80)), at(10, (9, 90)), 10),
        (at(0, (0, 0)), at(10, (2, 0)), 40),
        (at(0, (10, 100), (0, 0)), at(10, (10, 100), (0, 0)), None),
    ],
    ids=["the slowest decides", "a resume", "still ingesting", "no pace yet"],
)
def test_time_left(first, now, left):
    assert extrapolate(first, now, 10) == left


def test_durations():
    assert list(map(duration, (0.2, 59.6, 3725))) == ["under 1 s", "1 min 0 s", "1 h 2 min"]
