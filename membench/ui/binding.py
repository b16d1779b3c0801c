"""Widgets whose value lives elsewhere: in the URL, or in the draft of a run."""

from collections.abc import Callable
from typing import Any

import streamlit as st


def bound(key: str, value: Any, store: Callable[[Any], None]) -> dict[str, Any]:
    """The keywords of a widget that shows `value` and hands each change to `store`."""
    # Assigning an equal value would wipe out what the user is typing.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: store(st.session_state[key])}
