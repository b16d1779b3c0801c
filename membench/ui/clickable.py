"""Renders clickable HTML templates, for what widgets would draw too slowly or as Markdown.

A link to `?name=value` changes the URL without a reload, and can be opened in a new tab like any other.
A button with `data-action` hands that action to Python.
"""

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
    def clicked() -> None:
        target = st.session_state[key].get("click") or {}
        if "query" in target:
            st.query_params.from_dict(dict(parse_qsl(target["query"])))
        elif on_action and "action" in target:
            on_action(target["action"])

    component = st.components.v2.component("membench_clickable", js=_SCRIPT, isolate_styles=False)
    component(key=key, data={"html": render(template, **values)}, on_click_change=clicked)
