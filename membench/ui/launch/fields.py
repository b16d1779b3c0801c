"""Binds a widget to a field of the Launch form."""

from typing import Any

import streamlit as st

from membench.ui.binding import bound
from membench.ui.launch.form import DEFAULTS, RunForm


def field(form: RunForm, name: str) -> dict[str, Any]:
    """Return the keywords for a field's widget. Emptying the widget brings back the field's default."""
    value = form[name]

    def store(given: Any) -> None:
        form.values[name] = DEFAULTS[name] if given is None or given == "" else given

    return bound(f"form:{name}", list(value) if isinstance(value, tuple) else value, store)


def text_field(form: RunForm, name: str) -> dict[str, Any]:
    return bound(
        f"form:{name}",
        form[name] or "",
        lambda text: form.values.update({name: text if text.strip() else None}),
    )


def count(form: RunForm, name: str, label: str, explanation: str, least: int = 1, empty: str = "") -> None:
    st.number_input(
        label, least, value=None, step=1, placeholder=empty, help=explanation, **field(form, name)
    )
