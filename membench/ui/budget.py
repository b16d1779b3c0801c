"""Draws the budget field of a run that already has a cap, or should have one."""

from collections.abc import Callable

import streamlit as st


def budget_field(key: str, cap: float | None) -> Callable[[], float | None]:
    """Returns a function that reads the choice, also in a callback. Only the check box removes `cap`."""
    key = f"{key}:{cap}"
    hint = "No cap" if cap is None else None
    st.number_input("Budget in dollars", 0.0, value=cap, step=1.0, format="%g", key=key, placeholder=hint)
    if cap is not None:
        st.checkbox("Remove the cap", key=f"{key}:removed")

    def chosen() -> float | None:
        typed: float | None = st.session_state.get(key)
        return None if st.session_state.get(f"{key}:removed") else cap if typed is None else typed

    return chosen
