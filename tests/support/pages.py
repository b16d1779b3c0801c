"""Runs the dashboard's pages inside the test's process, without a browser."""

import html
import json
import re

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from membench.ui.jobs import launches
from membench.ui.navigation import script_of
from tests.conftest import ROOT


def open_app(title, state=None, **parameters):
    """`state` is put in the session first."""
    app = AppTest.from_file(ROOT / "membench" / "_launch" / "main.py", default_timeout=120)
    app._bidi_component_manager = BidiComponentManager()  # Spares a scan of every installed package.
    app.query_params.update(parameters)
    for name, value in (state or {}).items():
        app.session_state[name] = value
    if title != "Launch":
        app.switch_page(str(script_of(title)))
    return drawn(app.run())


def drawn(app):
    assert not app.exception, app.exception[0].stack_trace
    return app


def after_jobs(app):
    """The page once every job that the dashboard started has ended."""
    assert all(launch.wait(120) for launch in launches.values())
    return drawn(app.run())


def text_of(app):
    """The words of the page's templates."""
    markup = [each.value for each in app.html if not each.value.startswith("<style>")]
    markup += [json.loads(each.proto.json)["html"] for each in app.get("bidi_component") if each.proto.json]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", " ".join(markup))).split())


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def click(app, label):
    return drawn(labelled(app.button, label).click().run())


def enter(app, widgets, label, value):
    labelled(widgets, label).set_value(value)
    return drawn(app.run())


def upload(app, label, name, content):
    return enter(app, app.file_uploader, label, (name, content, "application/octet-stream"))
