import json
import time

import pytest

from membench.drafting.workspace import Workspace
from membench.engine.planning.destinations import destinations
from membench.engine.run.erasing import erase_draft
from membench.model_config import Spending
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.jobs import list_jobs
from membench.ui.launch.form import ChosenSystem, RunForm
from tests.support import logs
from tests.support.drafts import write_logs, writing_reply
from tests.support.pages import click, drawn, labelled, open_app, text_of


def opened(home, path, **choices):
    workspace = Workspace.new(home)
    workspace.change(logs=str(path.absolute()), **choices)
    return workspace, open_app("Logs", id=workspace.id)


def ended(app):
    """The page once its draft has ended, as a browser would refresh it."""
    deadline = time.monotonic() + 60
    while "It goes on if you close this tab" in text_of(app):
        assert time.monotonic() < deadline
        time.sleep(0.2)
        drawn(app.run())
    return app


@pytest.mark.slow
def test_a_model_gets_nothing_before_the_click_and_a_higher_budget_resumes(home, model_server, db):
    model_server.reply = writing_reply
    workspace, app = opened(home, write_logs(), with_model=True, model="gpt-4o-mini", questions=3, budget=0.0)
    assert f"logs, redacted, will be sent to gpt-4o-mini at {model_server.url}" in text_of(app)
    assert "Estimate: about" in text_of(app)
    assert "is above the budget of $0" in text_of(app)
    assert not model_server.chats
    drawn(labelled(app.text_area, "Model options").set_value("top_p=0.5\napi_key=hunter2hunter2").run())
    assert "The draft was not finished" in text_of(ended(click(app, "Send and write the questions")))
    drawn(labelled(app.number_input, "Budget in dollars").set_value(1.0).run())
    shown = text_of(ended(click(app, "Send and write the questions")))
    assert "Reviewed 0 of 3" in shown
    assert "model-written, by gpt-4o-mini" in shown
    assert {(call.body["top_p"], call.body["api_key"]) for call in model_server.chats} == {
        (0.5, "hunter2hunter2")
    }
    assert "hunter2" not in (workspace.folder / "choices.json").read_text(encoding="utf-8")
    assert workspace.choices().spending == Spending(budget=1, model_options={"": {"top_p": 0.5}})
    [job] = list_jobs(db)
    assert "Reviewed 0 of 3" in text_of(open_app("Logs", job=job.id))


def test_choices_that_were_saved_by_0_2_0_lead_to_the_same_draft(home):
    workspace = Workspace.new(home)
    saved = {"logs": "a.jsonl", "group_by": "", "redact": True, "with_model": True, "plant": 30, "model": "m"}
    saved |= {
        "questions": 5,
        "budget": 2.0,
        "seed": 3,
        "outcomes": {"overview": {"inputs": "", "result": {}}},
    }
    workspace.folder.mkdir(parents=True)
    (workspace.folder / "choices.json").write_text(json.dumps(saved), encoding="utf-8")
    assert (workspace.spec().output.name, workspace.spec().cap_usd) == ("questions-e8a81968.jsonl", 2)


@pytest.mark.slow
def test_a_review_outlasts_a_visit_to_the_settings_and_goes_to_launch(home, tmp_path, db):
    workspace, app = opened(home, logs.write(tmp_path / "a.csv", logs.table(logs.CHATS)), plant=2)
    click(ended(click(app, "Plant the facts")), "Drop")
    ended(click(click(app, "Change the settings"), "Plant the facts"))
    assert "Reviewed 1 of 4: 0 kept, 0 edited, 1 dropped" in text_of(app)
    for _ in range(3):
        click(app, "Drop")
    assert "Every question was dropped" in text_of(app)
    assert app.get("download_button")[0].proto.disabled
    for _ in range(3):
        click(click(app, "Previous"), "Undo")
    app.session_state["form"] = RunForm(
        [ChosenSystem("recent")], {"limit": 2, "name": "Old"}, ["Cloned from"]
    )
    shown = text_of(click(app, "Choose systems and models"))
    assert "3 questions from 2 conversations" in shown and "Systems recent" in shown
    assert "Cloned from" not in shown and not labelled(app.text_input, "Name").value
    erase_draft(db, workspace.folder)
    assert not [*(home / "prepared").iterdir(), *(home / "drafts").iterdir()]


@pytest.mark.slow
def test_logs_that_cannot_be_read_say_why(home, tmp_path):
    _, app = opened(home, logs.zipped(tmp_path / "a.zip", {"../a.json": []}))
    assert "has an unsafe path" in text_of(app)
    assert "2. Questions" not in text_of(app)


def test_an_address_names_no_folder_but_a_workspace(home):
    Workspace(home / "other").change(logs="secret.json")
    assert Workspace.find(home, "../other") is None


def test_launch_says_where_the_data_will_go(monkeypatch):
    def going(*adapters, **fields):
        return destinations(RunSpec(benchmark="demo", adapters=adapters, **fields), load_settings())

    monkeypatch.setenv("OPENAI_BASE_URL", "https://me:secret@models.example/v1")
    monkeypatch.setenv("ZEP_BASE_URL", "https://zep.example")
    assert going("bm25", "oracle", "dense:embeddings=local") == "Your data stays on this machine."
    assert going("bm25", scheduler="tcp://dask.example:8786") == (
        "Your data will go to tcp://dask.example:8786 (the Dask cluster)."
    )
    assert going("zep", "dense:embeddings=endpoint", answer_model="m") == (
        "Your data will go to https://zep.example (zep); "
        "https://***@models.example/v1 (dense, the reader, the judge)."
    )
