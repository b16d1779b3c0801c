"""Ties a widget to a field of the draft."""

from typing import Any

import streamlit as st

from membench.ui.binding import bound
from membench.ui.launch.draft import DEFAULTS, Draft


def field(draft: Draft, name: str) -> dict[str, Any]:
    """The widget's keywords. Emptying it brings back the field's default."""
    value = draft[name]

    def store(given: Any) -> None:
        draft.values[name] = DEFAULTS[name] if given is None or given == "" else given

    return bound(f"draft:{name}", list(value) if isinstance(value, tuple) else value, store)


def text_field(draft: Draft, name: str) -> dict[str, Any]:
    return bound(
        f"draft:{name}",
        draft[name] or "",
        lambda text: draft.values.update({name: text if text.strip() else None}),
    )


def count(draft: Draft, name: str, label: str, explanation: str, least: int = 1, empty: str = "") -> None:
    st.number_input(
        label, least, value=None, step=1, placeholder=empty, help=explanation, **field(draft, name)
    )
