"""Draws the filters above the grid. Each one is a parameter of the URL."""

import streamlit as st

from membench.benchmarks.protocol import OWN_DATA
from membench.reports.analysis.causes import CAUSES
from membench.reports.scorecard import Report
from membench.reports.wording import category_name
from membench.store.tables import Run
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from membench.ui.run_picker import run_label


def choose_show(view: View, run: Run, report: Report) -> None:
    """Draw the choice of outcomes to show. One that can never match is left out, unless the URL has it."""
    applies = {"suspect": run.plan.dataset.name == OWN_DATA, "cannot_tell": report.rows.nothing_to_find.any()}
    st.segmented_control(
        "Show",
        [show for show in view.shows if show == view.show or applies.get(show, True)],
        format_func=view.shows.__getitem__,
        required=True,
        wrap=True,
        label_visibility="collapsed",
        **view.bound("show", view.show),
    )


def choose_filters(view: View, grid: Grid, report: Report, others: list[Run]) -> None:
    own = {column.name: column.title for column in grid.columns if not column.earlier}
    cases = dict.fromkeys(question.case for question in grid.questions)
    choices = [
        ("category", "Category", {name: category_name(name) for name in report.card.disclosure.categories}),
        ("case", "Conversation", {name: name for name in cases}),
        ("cause", "Cause", {name: cause.title for name, cause in CAUSES.items()}),
        ("system", "System", own),
        ("against", "Earlier run", {other.id: run_label(other) for other in others}),
    ]
    with st.container(horizontal=True, gap="xsmall", key="filters"):
        st.text_input(
            "Search",
            placeholder="Search",
            icon=":material/search:",
            label_visibility="collapsed",
            **view.bound("text", view.text),
        )
        for name, label, options in choices:
            if options or getattr(view, name):
                view.choose(name, label, getattr(view, name), options)
    if view.show == "pair":
        names = {column.name: column.title for column in grid.columns}
        right, wrong = grid.pair(view)
        with st.container(horizontal=True, vertical_alignment="center"):
            view.choose("right", "System that is right", right, names, width=260, required=True)
            st.text("is right, and")
            view.choose("wrong", "System that is wrong", wrong, names, width=260, required=True)
            st.text("is wrong.")
