"""Draws the dialogs that open from a system's card."""

import streamlit as st

from membench.store.changes import ResultKey
from membench.store.results import ResultDetail
from membench.store.reviews import Label, clear_override, set_override
from membench.ui import plain
from membench.ui.shell import explained
from membench.ui.state import database

_PROMPT_CHARACTERS = 200_000


@st.dialog("The exact prompt", width="large")
def prompt_dialog(key: ResultKey, detail: ResultDetail) -> None:
    prompt = detail.prompt or ""
    plain.caption(f"Sent to the reader for {key.system} on {key.question_id}.")
    st.code(prompt[:_PROMPT_CHARACTERS], None, wrap_lines=True, height=440)
    if len(prompt) > _PROMPT_CHARACTERS:
        plain.caption(f"These are the first {_PROMPT_CHARACTERS:,} of its {len(prompt):,} characters.")
    st.download_button("Download", prompt.encode(errors="replace"), "prompt.txt", on_click="ignore")
    plain.section("The reader's reply")
    st.code(detail.reply or "", None, wrap_lines=True)


@st.dialog("Override the verdict")
def override_dialog(key: ResultKey, detail: ResultDetail) -> None:
    plain.caption(
        f"Your label for {key.system} on {key.question_id} will count in the figures. "
        "The judge's verdict is kept, and the scorecard discloses the override."
    )
    note = st.text_input("Reason", detail.review.note if detail.review else "")
    labels: tuple[Label, ...] = ("correct", "wrong")
    with explained(), st.container(horizontal=True):
        for label in labels:
            if st.button(f"Count as {label}"):
                set_override(database(), key, label, note)
                st.rerun()
        if detail.review and detail.review.overrides and st.button("Remove the override"):
            clear_override(database(), key)
            st.rerun()
