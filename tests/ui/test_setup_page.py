import os

import pytest

from membench.settings import load_settings
from membench.ui import state
from tests.support.model_server import ModelServer
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.support.vendors import ZepServer

pytestmark = pytest.mark.slow


def submit(app, form, label, **values):
    for name, value in values.items():
        app.text_input(name).set_value(value)
    return drawn(labelled(app.form(f"form:{form}").button, label).click().run())


def test_a_key_is_tested_kept_in_memory_and_fills_the_pickers(home):
    with ModelServer() as server:
        app = open_app("Setup")
        submit(
            app, "Main endpoint", "Save and test", OPENAI_API_KEY="sk-wrong-key", OPENAI_BASE_URL=server.url
        )
        assert "rejected the key" in text_of(app)
        submit(app, "Main endpoint", "Save and test", OPENAI_API_KEY=f" {server.key} ")
        assert "lists 4 models" in text_of(app)
        assert labelled(open_app("Launch").selectbox, "Reader model").options == sorted(server.models)
    assert server.key not in text_of(app) + str([each.proto for each in app.text_input])
    assert load_settings().openai_api_key is None


def test_a_key_is_remembered_privately_on_request_and_forgotten(home):
    home.mkdir()
    (home / ".env").write_text("LETTA_API_KEY=theirs\n", encoding="utf-8")
    app = open_app("Setup")
    app.toggle("remember").set_value(True).run()
    submit(app, "Zep", "Save", ZEP_API_KEY="it's #1")
    assert load_settings().zep_api_key.get_secret_value() == "it's #1"
    assert os.name == "nt" or (home / ".env").stat().st_mode & 0o077 == 0
    submit(app, "Zep", "Forget")
    assert state.settings().zep_api_key is None
    assert (home / ".env").read_text(encoding="utf-8") == "LETTA_API_KEY=theirs\n"


@pytest.mark.parametrize(("form", "words"), [("Zep", "Set ZEP_API_KEY"), ("Judge endpoint", "Give a key")])
def test_a_test_without_a_key_says_what_is_missing(form, words):
    assert words in text_of(submit(open_app("Setup"), form, "Save and test"))


def test_a_vendor_that_rejects_its_key_fails_the_test():
    with ZepServer() as zep:
        app = submit(open_app("Setup"), "Zep", "Save and test", ZEP_API_KEY="wrong-key", ZEP_BASE_URL=zep.url)
    assert "failed reachable" in text_of(app)


def test_housekeeping():
    app = open_app("Setup")
    assert "passed database" in text_of(click(app, "Check this installation"))
    assert "Memories removed: 0." in text_of(click(app, "Clean up"))
