import pytest

from membench.drafting.workspace import Workspace
from membench.engine.planning.destinations import destinations
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support import logs
from tests.support.drafts import write_logs, writing_reply
from tests.support.pages import click, drawn, labelled, open_app, text_of


def opened(home, path, **choices):
    workspace = Workspace.new(home)
    workspace.change(logs=str(path.absolute()), **choices)
    return workspace, open_app("Logs", id=workspace.id)


@pytest.mark.slow
def test_a_model_gets_nothing_before_the_click_and_a_higher_budget_resumes(home, model_server):
    model_server.reply = writing_reply
    _, app = opened(home, write_logs(), with_model=True, model="gpt-4o-mini", questions=3, budget=0.0)
    assert f"not redacted, will be sent to gpt-4o-mini at {model_server.url}" in text_of(app)
    assert "Estimate: about" in text_of(app)
    assert not model_server.chats
    assert "The draft was not finished" in text_of(click(app, "Send and write the questions"))
    drawn(labelled(app.number_input, "Budget in dollars").set_value(1.0).run())
    shown = text_of(click(app, "Send and write the questions"))
    assert "Reviewed 0 of 3" in shown
    assert "model-written, by gpt-4o-mini" in shown


@pytest.mark.slow
def test_a_review_outlasts_a_visit_to_the_settings_and_goes_to_launch(home, tmp_path, db):
    workspace, app = opened(home, logs.write(tmp_path / "a.csv", logs.table(logs.CHATS)), plant=2)
    click(click(app, "Plant the facts"), "Drop")
    click(click(app, "Change the settings"), "Plant the facts")
    assert "Reviewed 1 of 4: 0 kept, 0 edited, 1 dropped" in text_of(app)
    assert "3 questions from 2 conversations" in text_of(click(app, "Choose systems and models"))
    workspace.delete(db)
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
