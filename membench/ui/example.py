"""Offers the recorded example. It is added to the user's runs only when they open it."""

import streamlit as st

from membench.ui import plain
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.state import database


def offer_example() -> None:
    """Draw a button that opens one of the example's judged failures, with the systems side by side."""
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Open a recorded example", icon=":material/play_circle:")
        plain.caption(
            "Judged answers side by side, with no key. A model wrote its replies, and it ranks nothing."
        )
    if pressed:
        from membench.reports.bundle.example import FIRST_QUESTION, import_example

        with explained():
            with st.spinner("Opening"):
                arrival = import_example(database())
            go("Questions", run=arrival.run_id, show="failed", question=FIRST_QUESTION)
