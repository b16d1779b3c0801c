"""Connects a model without leaving Launch, with the card that Setup has for it."""

import streamlit as st

from membench.ui import plain
from membench.ui.setup.card import endpoint_card, remember_toggle
from membench.ui.state import settings


def offer_connection() -> None:
    label = "Change the provider" if settings().endpoint("answer").configured else "Connect a model"
    st.button(label, icon=":material/key:", on_click=_set_open, args=(True,))


def show_connection() -> None:
    """Draw the dialog if it is open. The session remembers that, since a redraw would otherwise close it."""
    if st.session_state.get("connecting"):
        _connect()


def _set_open(is_open: bool = False) -> None:
    st.session_state["connecting"] = is_open


@st.dialog("Connect a model", width="medium", on_dismiss=_set_open)
def _connect() -> None:
    endpoint_card("answer")
    if settings().endpoint("answer").configured:
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Done", type="primary"):
                _set_open(False)
                st.rerun()
            plain.caption("Next, choose one of its models as the judge.")
    with st.container(gap=None):
        remember_toggle()
