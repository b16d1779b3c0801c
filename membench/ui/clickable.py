"""Renders clickable HTML templates, for what widgets would draw too slowly or as Markdown.

A link to `?name=value` changes the URL without a reload, and can be opened in a new tab like any other.
A button with `data-action` hands that action to Python.
"""

import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

import streamlit as st

from membench.ui.plain import render
from membench.ui.shell import ASSETS

_SCRIPT = (ASSETS / "clickable.js").read_text(encoding="utf-8")


def show_clickable(
    template: str, key: str, on_action: Callable[[str], None] | None = None, /, **values: Any
) -> None:
    """Draw a template, and act once on each click in it.

    Streamlit loses a one-off event when a newer rerun interrupts the one that carried it. So the browser
    reports its recent clicks with every rerun, and those that were handled are skipped.
    """
    session: str = st.session_state.setdefault("click_session", secrets.token_hex(4))
    handled: set[str] = st.session_state.setdefault("clicks_handled", set())

    def handle_clicks() -> None:
        for click in st.session_state[key].get("clicks") or ():
            # After the server is restarted, the browser still reports the clicks of its earlier session.
            if click["session"] != session or click["id"] in handled:
                continue
            if "query" in click:
                st.query_params.from_dict(dict(parse_qsl(click["query"])))
            elif on_action:
                on_action(click["action"])
            handled.add(click["id"])

    component = st.components.v2.component("membench_clickable", js=_SCRIPT, isolate_styles=False)
    data = {"html": render(template, **values), "session": session}
    component(key=key, data=data, on_clicks_change=handle_clicks)
    before = len(handled)
    handle_clicks()
    if len(handled) > before:  # The rerun that should have called it was interrupted.
        st.rerun()
