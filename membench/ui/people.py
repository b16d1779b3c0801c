"""Shows who is behind each replaced id of a redacted draft."""

import json
from collections.abc import Iterable

import streamlit as st

from membench.store.people import people_file
from membench.ui import plain
from membench.ui.state import settings


def show_who_is_who(notes: Iterable[str]) -> None:
    """List the real ids of the draft with these data set `notes`, if it was made in this home folder."""
    if file := people_file(settings().home, notes):
        real_ids = json.loads(file.read_bytes())
        with st.expander("Who is who"):
            st.dataframe({"Shown as": [*real_ids], "In your logs": [*real_ids.values()]}, hide_index=True)
            plain.caption("This list stays on this machine. No export holds it.")
