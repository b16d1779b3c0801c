"""Draws the filters above the grid. Each one is a parameter of the URL."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from membench.reports.analysis.causes import CAUSES
from membench.reports.scorecard import Report
from membench.store.tables import Run
from membench.ui.binding import bound
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from membench.ui.run_picker import run_label

_LATEST = "questions_view"


def choose_show(view: View) -> None:
    st.session_state[_LATEST] = view
    st.segmented_control(
        "Show",
        view.shows,
        format_func=view.shows.__getitem__,
        required=True,
        label_visibility="collapsed",
        **_in_url("show", view.show),
    )


def choose_filters(view: View, grid: Grid, report: Report, others: list[Run]) -> None:
    own = {column.name: column.title for column in grid.columns if not column.earlier}
    cases = dict.fromkeys(question.case for question in grid.questions)
    text, *boxes = st.columns([3, 2, 2, 2, 2, 3], gap="xsmall")
    text.text_input(
        "Search",
        placeholder="Search questions, golds, notes",
        icon=":material/search:",
        label_visibility="collapsed",
        **_in_url("text", view.text),
    )
    choices = [
        ("category", "Category", {name: name for name in report.card.disclosure.categories}),
        ("case", "Conversation", {name: name for name in cases}),
        ("cause", "Cause", {name: cause.title for name, cause in CAUSES.items()}),
        ("system", "System", own),
        ("against", "Compare with a run", {other.id: run_label(other) for other in others}),
    ]
    for box, (name, label, options) in zip(boxes, choices, strict=True):
        with box:
            _choose(name, label, getattr(view, name), options)
    if view.show == "pair":
        names = {column.name: column.title for column in grid.columns}
        right, wrong = grid.pair(view)
        with st.container(horizontal=True, vertical_alignment="center"):
            _choose("right", "System that is right", right, names, width=260, required=True)
            st.text("is right, and")
            _choose("wrong", "System that is wrong", wrong, names, width=260, required=True)
            st.text("is wrong.")


def _choose(name: str, label: str, value: str, options: Mapping[str, str], **widget: Any) -> None:
    shown = dict(options) | ({value: value} if value and value not in options else {})
    st.selectbox(
        label,
        shown,
        None,
        format_func=shown.__getitem__,
        placeholder=label,
        label_visibility="collapsed",
        **_in_url(name, value or None),
        **widget,
    )


def _in_url(name: str, value: str | None) -> dict[str, Any]:
    def store(chosen: str | None) -> None:
        # Not from the URL: after two quick changes, the browser's copy still lacks the first.
        latest: View = st.session_state[_LATEST]
        changed = View.of(latest.parameters(page="", **{name: chosen or ""}))
        st.session_state[_LATEST] = changed
        st.query_params.from_dict(changed.parameters())

    return bound(f"filter_{name}", value, store)
