"""Starts a bake-off on the reviewed questions, or hands them to the Launch page."""

import streamlit as st

from membench.drafting.review import DraftReview
from membench.engine.launching import start_run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.launch.form import RunForm
from membench.ui.launch.presets import PRESETS, WHOLE
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.state import settings


def offer_launch(review: DraftReview) -> None:
    plain.caption("Compares three simple systems. It needs no key, and nothing leaves this machine.")
    starting = BackgroundWork("start_drafted")
    st.button(
        "Start the bake-off",
        type="primary",
        icon=":material/play_arrow:",
        width="stretch",
        on_click=starting.begin,
        args=(lambda: start_run(_with_questions(review, _keyless()).spec(settings()), settings()),),
    )
    choosing = st.button("Choose systems and models", width="stretch")
    with explained():
        if starting.pending:
            go("Runs", run=starting.started("Starting"))
        if choosing:
            st.session_state["form"] = _with_questions(review, st.session_state.get("form") or _keyless())
            go("Launch")


def _keyless() -> RunForm:
    form = RunForm([])
    PRESETS["demo"].apply(form)
    return form


def _with_questions(review: DraftReview, form: RunForm) -> RunForm:
    """Set `form` to ask all of the reviewed questions, and keep its systems and models."""
    form.leave_data()
    form.notes = []
    form.values |= WHOLE | {"benchmark": "custom", "data": str(review.data_set()), "name": None}
    return form
