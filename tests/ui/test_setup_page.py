import os
import socket

import pytest

from membench.settings import load_settings
from membench.ui import state
from membench.ui.setup import endpoints
from tests.support.model_server import ModelServer, Raw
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


def tones(app):
    return {
        tone for tone in ("success", "error") for each in app.html if f"mb-notice mb-{tone}" in each.value
    }


@pytest.mark.parametrize(
    ("reply", "named"),
    [*((Raw(n), f"HTTP {n}") for n in (404, 500, 502)), (Raw(200, b"<!DOCTYPE html><p>Hi"), "a web page")],
)
def test_an_endpoint_that_fails_is_not_green(model_server, reply, named):
    model_server.listing = reply
    app = submit(open_app("Setup"), "Main endpoint", "Save and test")
    assert named in text_of(app)
    assert tones(app) == {"error"}


def test_an_endpoint_that_hangs_is_not_green(monkeypatch):
    monkeypatch.setattr(endpoints, "_LIST_TIMEOUT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        app = submit(open_app("Setup"), "Main endpoint", "Save and test", OPENAI_BASE_URL=url)
    assert "timed out" in text_of(app).lower() or "timeout" in text_of(app).lower()
    assert tones(app) == {"error"}


def test_only_a_models_reply_is_green(model_server):
    app = submit(open_app("Setup"), "Main endpoint", "Save and test")
    assert not tones(app)
    app.selectbox("test_model:answer").set_value("gpt-4o")
    assert tones(submit(app, "Main endpoint", "Save and test")) == {"success"}
    assert [call.model for call in model_server.calls if call.model] == ["gpt-4o"]
    model_server.reply = lambda _: Raw(502)
    assert "HTTP 502" in text_of(submit(app, "Main endpoint", "Save and test"))
    assert tones(app) == {"error"}


def test_a_provider_gives_its_url_and_never_gets_anothers_key(model_server):
    app = open_app("Setup")
    app.selectbox("provider:answer").set_value("Groq")
    assert "Paste your Groq key too" in text_of(submit(app, "Main endpoint", "Save"))
    assert state.settings().openai_base_url == model_server.url
    app.selectbox("provider:answer").set_value("Groq")
    submit(app, "Main endpoint", "Save", OPENAI_API_KEY="gsk-made-up")
    assert state.settings().openai_base_url == endpoints.PROVIDERS["Groq"]


def test_remembering_is_shown_as_it_is_after_a_reload():
    open_app("Setup").toggle("remember").set_value(True).run()
    assert open_app("Setup").toggle("remember").value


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
