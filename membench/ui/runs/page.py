"""Lays out the Runs page."""

from math import ceil
from urllib.parse import urlencode

import streamlit as st

from membench.reports.render.charts.colours import system_colours
from membench.store.jobs import ACTIVE, list_jobs
from membench.store.runs import list_runs
from membench.store.tables import Job, Run
from membench.ui import plain
from membench.ui.bundles import offer_import
from membench.ui.clickable import show_clickable
from membench.ui.run_picker import pick_run, run_setting, run_title, started
from membench.ui.runs.actions import offer_actions
from membench.ui.runs.monitor import monitor
from membench.ui.runs.other_jobs import list_ended, show_job
from membench.ui.shell import explained
from membench.ui.state import database
from membench.ui.url_view import whole_number

_WATCH_S = 1.5
_PAGE_ROWS = 12


def show_runs() -> None:
    jobs, runs = list_jobs(database()), list_runs(database())
    st.session_state["states_drawn"] = _states(jobs)
    _watch()
    run = pick_run("Runs")
    others = [job for job in jobs if job.kind != "run"]
    with st.container():  # Always one element, so that an open form below it stays open.
        for job in others:
            if job.state in ACTIVE:
                show_job(job)
    if run:
        plain.show("run_title", run=run, title=run_title(run), started=started(run))
        offer_actions(run)
        monitor(run)
    if runs:
        plain.section("All runs")
        _list(runs, run)
        with st.expander("Import a colleague's run"):
            offer_import()
    if ended := [job for job in others if job.state not in ACTIVE]:
        list_ended(ended)


@st.fragment(run_every=_WATCH_S)
def _watch() -> None:
    """Redraw the page when any tab or terminal starts, stops or deletes a job."""
    with explained():
        if _states(list_jobs(database())) != st.session_state["states_drawn"]:
            st.rerun()


def _states(jobs: list[Job]) -> list[tuple[str, str, bool]]:
    return [(job.id, job.state, job.cancel_requested) for job in jobs]


def _list(runs: list[Run], chosen: Run | None) -> None:
    pages = ceil(len(runs) / _PAGE_ROWS)
    page = min(max(whole_number(st.query_params.get("page", "")), 1), pages)
    kept = {"run": chosen.id if chosen else ""} | ({"page": str(page)} if page > 1 else {})
    show_clickable(
        "run_list",
        "run_list",
        rows=[
            (run, run.plan, system_colours(run.plan.systems), started(run))
            for run in runs[(page - 1) * _PAGE_ROWS : page * _PAGE_ROWS]
        ],
        setting=run_setting,
        chosen=chosen and chosen.id,
        page=page,
        pages=pages,
        url=lambda **changes: "?" + urlencode(kept | changes),
    )
