"""Draws the boxes in which the user names the logs' columns, roles and segments."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from membench.drafting.logs.layout import COLUMN_FIELDS, ROLES
from membench.drafting.workspace import Workspace
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.logs.fields import field

_NO_COLUMN = "(the logs have none)"
_MEANINGS = {
    "text": "What was said.",
    "date": "When it was said.",
    "role": "Whether the user or the assistant said it.",
    "speaker": "The name to show beside a message.",
    "session": "The conversation or ticket that a message is part of.",
    "person": "Whose history it is. Each person gets one memory.",
}


def describe_logs(workspace: Workspace, overview: dict[str, Any] | None, *, locked: bool) -> None:
    """Draw the boxes. They keep their options while the logs are read again, when `overview` is None."""
    chosen = workspace.choices()
    seen = st.session_state.setdefault(f"logs_seen:{workspace.id}:{chosen.logs}", {})
    if overview:
        seen["columns"] = overview.get("columns") or seen.get("columns", [])
        seen["role_values"] = overview.get("role_values", [])
        seen["open"] = seen.get("open") or ("refusal" in overview and bool(seen["columns"]))
    if not seen:
        return
    with st.expander("Columns, roles and segments", expanded=seen["open"]):
        plain.caption("Leave a box empty if your logs use a common name, such as text, date or role.")
        for row in (COLUMN_FIELDS[:3], COLUMN_FIELDS[3:]):
            for place, what in zip(st.columns(len(row)), row, strict=True):
                with place:
                    _choose_column(workspace, what, seen["columns"], locked=locked)
        *sides, last = st.columns(len(ROLES) + 1)
        for place, role in zip(sides, ROLES, strict=True):
            with place:
                _choose_values(workspace, role, seen["role_values"], locked=locked)
        last.multiselect(
            "Results by",
            list(dict.fromkeys([*seen["columns"], *chosen.segments])),
            accept_new_options=True,
            placeholder="A column such as plan",
            help="The scorecard gives a score for each of its values.",
            disabled=locked,
            **field(workspace, "segments"),
        )


def _choose_column(workspace: Workspace, what: str, columns: Sequence[str], *, locked: bool) -> None:
    def store(name: str | None) -> None:
        chosen = workspace.choices()
        named = {other: column for other, column in chosen.columns.items() if other != what}
        if name:
            named[what] = "" if name == _NO_COLUMN else name
        workspace.change(columns=named, roles={} if what == "role" else chosen.roles)

    current = workspace.choices().columns.get(what)
    current = _NO_COLUMN if current == "" else current
    options = [*columns, *[_NO_COLUMN] * (what not in ("text", "person")), *filter(None, [current])]
    st.selectbox(
        f"{what.capitalize()} column",
        list(dict.fromkeys(options)),
        index=None,
        placeholder="Its usual name",
        help=_MEANINGS[what],
        disabled=locked,
        **bound(f"logs:{workspace.id}:column:{what}", current, store),
    )


def _choose_values(workspace: Workspace, role: str, values: Sequence[str], *, locked: bool) -> None:
    def store(picked: list[str]) -> None:
        others = {value: its for value, its in workspace.choices().roles.items() if its != role}
        workspace.change(roles=others | dict.fromkeys(picked, role))

    current = [value for value, its in workspace.choices().roles.items() if its == role]
    st.multiselect(
        f"The {role} is called",
        list(dict.fromkeys([*values, *current])),
        accept_new_options=True,
        placeholder="Its usual names",
        help="Values of the role or speaker column.",
        disabled=locked,
        **bound(f"logs:{workspace.id}:role:{role}", current, store),
    )
