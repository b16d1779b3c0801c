import os
import socket

import pytest

from membench.settings import Endpoint, load_settings
from membench.ui import state
from membench.ui.setup import endpoints
from tests.support.model_server import ModelServer, Raw
from tests.support.pages import after_jobs, click, drawn, labelled, open_app, text_of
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
    submit(app, "Main endpoint", "Save")
    assert state.settings().endpoint("answer") == Endpoint(endpoints.PROVIDERS["Groq"], None)
    submit(app, "Main endpoint", "Save", OPENAI_API_KEY="gsk-made-up")
    assert state.settings().endpoint("answer") == Endpoint(endpoints.PROVIDERS["Groq"], "gsk-made-up")


def test_a_typed_url_is_not_sent_the_key_of_the_server_before(model_server):
    with ModelServer() as other:
        app = submit(open_app("Setup"), "Main endpoint", "Save and test", OPENAI_BASE_URL=other.url)
    assert "needs a key" in text_of(app)
    assert other.headers
    assert model_server.key not in str(other.headers)


@pytest.mark.parametrize(("form", "prefix"), [("Main endpoint", "OPENAI"), ("Zep", "ZEP")])
def test_a_new_url_is_not_saved_beside_an_old_key(form, prefix):
    app, url = open_app("Setup"), {f"{prefix}_BASE_URL": "http://127.0.0.1:9/v1"}
    app.toggle("remember").set_value(True).run()
    submit(app, form, "Save", **{f"{prefix}_API_KEY": "the-old-key"})
    assert "is for another server" in text_of(submit(app, form, "Save", **url))
    state.entered.clear()  # As after a restart, when only the file has the key.
    assert "is for another server" in text_of(submit(app, form, "Save", **url))
    submit(app, form, "Forget")
    submit(app, form, "Save", **url)
    assert state.entered == url


def test_a_key_is_remembered_with_the_url_that_it_was_typed_for(model_server, monkeypatch):
    app = open_app("Setup")
    app.toggle("remember").set_value(True).run()
    submit(app, "Main endpoint", "Save", OPENAI_API_KEY="the-typed-key")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    endpoint = load_settings().endpoint("answer")
    assert (endpoint.base_url, endpoint.api_key) == (model_server.url, "the-typed-key")


def test_remembering_is_shown_as_it_is_after_a_reload():
    open_app("Setup").toggle("remember").set_value(True).run()
    assert open_app("Setup").toggle("remember").value


def test_turning_remembering_on_writes_what_was_saved_and_it_is_on_after_a_restart(monkeypatch):
    app = submit(open_app("Setup"), "Zep", "Save", ZEP_API_KEY="the-old-key")
    assert load_settings().zep_api_key is None
    app.toggle("remember").set_value(True).run()
    assert load_settings().zep_api_key.get_secret_value() == "the-old-key"
    state.entered.clear()
    monkeypatch.setattr("membench.ui.setup.variables._remembering", {})
    submit(open_app("Setup"), "Zep", "Save", ZEP_API_KEY="the-new-key")
    assert load_settings().zep_api_key.get_secret_value() == "the-new-key"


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
        assert "failed reachable" in text_of(after_jobs(app))
    assert "failed reachable" in text_of(open_app("Setup", job=app.query_params["job"]))


def test_a_test_can_be_estimated_without_a_call():
    app = open_app("Setup")
    app.toggle("only_estimate").set_value(True)
    with ZepServer() as zep:
        submit(app, "Zep", "Save and test", ZEP_API_KEY="any-key", ZEP_BASE_URL=zep.url)
    assert "zep: up to 7 messages written" in text_of(app)
    assert "job" not in app.query_params


def test_housekeeping():
    app = open_app("Setup")
    assert "passed database" in text_of(click(app, "Check this installation"))
    assert "Memories removed: 0." in text_of(click(app, "Clean up"))
