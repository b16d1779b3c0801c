"""Says that a run is still going, and redraws the page when it stops."""

import streamlit as st

from membench.reports.wording import stop_cause
from membench.store.jobs import ACTIVE
from membench.store.runs import get_run
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.jobs import show_notices
from membench.ui.navigation import link
from membench.ui.shell import explained
from membench.ui.state import database

_POLL_S = 2


def watch(run: Run) -> None:
    # The container is always drawn, so that the widgets below keep their state when the run stops.
    with st.container(horizontal=True, vertical_alignment="center", key="watch"):
        if run.state in ACTIVE:
            plain.notice(
                "This run is still going, so its figures will change. They are redrawn when it ends."
            )
            st.button("Refresh now", icon=":material/refresh:")
            link("Runs", "Watch its progress", run=run.id)
            show_notices(run.job, "")
            _rerun_when_stopped(run.id)
        elif run.state != "finished":
            plain.notice(f"This run is {run.state}. {stop_cause(run.state, run.stop_reason)}", "warning")
            link("Runs", "Resume it", run=run.id)


@st.fragment(run_every=_POLL_S)
def _rerun_when_stopped(run_id: str) -> None:
    with explained():
        if get_run(database(), run_id).state not in ACTIVE:
            st.rerun()
