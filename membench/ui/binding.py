"""Binds widgets to values that are stored elsewhere: in the URL, the database or Launch's form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st


@dataclass
class _Widget:
    value: Any
    generation: int = 0
    edited: bool = False  # The browser has reported a value, so it holds the right one.


def bound(name: str, value: Any, store: Callable[[Any], None]) -> dict[str, Any]:
    """Return the keywords for a widget that shows `value` and hands each change to `store`.

    A browser can miss a value that is sent once, and would then report its old one as the user's edit.
    So a value from outside gets a new widget, and is sent with every rerun until the user edits it.
    """
    widgets: dict[str, _Widget] = st.session_state.setdefault("bound", {})
    widget = widgets.setdefault(name, _Widget(value))
    if widget.value != value:
        widget = widgets[name] = _Widget(value, widget.generation + 1)
    key = f"{name}#{widget.generation}" if widget.generation else name

    def changed() -> None:
        reported = st.session_state[key]
        # A slow browser still reports a widget that has been replaced, and Streamlit takes that for a change.
        if _same(reported, widget.value) or (widgets[name] is not widget and _empty(reported)):
            return
        widget.value, widget.edited = reported, True
        store(reported)

    if key not in st.session_state:
        widget.edited = False
        if value == "":  # A select box would otherwise start on its first option.
            st.session_state[key] = value
    elif (widget.edited or _empty(value)) and not _same(st.session_state[key], value):
        changed()  # A newer rerun interrupted the one in which Streamlit would have called it.
        st.rerun()
    # Setting the value erases what the user is typing, so an empty value is never set again.
    if not widget.edited and not _empty(value):
        st.session_state[key] = value
    return {"key": key, "on_change": changed}


def _empty(value: Any) -> bool:
    return value is None or value is False or value in ("", [])


def _same(one: Any, other: Any) -> bool:
    return bool(one == other) or (_empty(one) and _empty(other))
