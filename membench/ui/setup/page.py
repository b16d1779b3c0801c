"""Lays out the Setup page."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from membench.adapters.registry import Entry, catalogue, resolve
from membench.audit.doctor import diagnose_setup
from membench.audit.jobs import estimate_doctor, start_doctor
from membench.audit.spec import ProbeSpec
from membench.engine.launching import clean_up
from membench.engine.run.cleanup import left_on_servers
from membench.engine.run.uploads import list_uploads, remove_unused_uploads
from membench.errors import InputError
from membench.model_config import Spending
from membench.reports.render.sections import Table
from membench.reports.wording import counted
from membench.spec import SystemSpec
from membench.store.jobs import get_job
from membench.ui import plain
from membench.ui.doctor import show_doctor, show_estimate
from membench.ui.jobs import BackgroundWork, launches
from membench.ui.scorecard.pieces import show_table
from membench.ui.setup import variables
from membench.ui.setup.card import ENDPOINTS, endpoint_card, remember_toggle, show_card
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings


def show_setup() -> None:
    left, right = st.columns([2, 1], vertical_alignment="center")
    with left:
        plain.heading("Setup", "Keys never reach the database, a log or an export.")
    with right, st.container(gap=None):
        remember_toggle()
    plain.section("Models")
    taken: set[str] = set()
    with st.grid(3, min_column_width=280):
        for role in ENDPOINTS:
            taken.update(endpoint_card(role))
    _systems(taken)
    plain.section("This machine", f"Runs, downloads and logs are in {settings().home}.")
    _housekeeping()
    _uploads()


def _systems(taken: set[str]) -> None:
    """Draw the vendors' cards. The test that `?job=` names is shown in its card, or else above the cards."""
    plain.section("Memory systems", "A test spends a few calls, and removes what it stored.")
    left, right = st.columns([2, 1], vertical_alignment="top")
    with left:
        spending = spending_form("setup", [settings().answer_model])
    right.toggle("Only estimate what a test costs", key="only_estimate")
    above, carded = st.container(), []
    with st.grid(3, min_column_width=280):
        for entry in catalogue(settings()):
            if own := [name for name in entry.info.keys if name in variables.FIELDS and name not in taken]:
                taken.update(own)
                carded.append(entry.name)
                show_card(entry.info.title, entry.info.summary, own, partial(_test_system, entry, spending))
    if job_id := st.query_params.get("job"):
        with above, explained():
            if (title := get_job(database(), job_id).title) not in carded or job_id not in launches:
                plain.caption(f"The test of {title}")
                show_doctor(job_id)


def _test_system(entry: Entry, spending: Callable[[], Spending], asked: bool) -> None:
    doctor, estimating = BackgroundWork(f"doctor {entry.name}"), BackgroundWork(f"estimate {entry.name}")
    if asked:
        if any(option.required for option in entry.options):
            raise InputError("It needs options too. Add it on the Launch page, and choose Check there.")
        system = SystemSpec(adapter=entry.name)
        if lacks := resolve(system, settings()).lacks(settings()):
            raise InputError(lacks)
        spec = ProbeSpec(adapters=[system], **dict(spending()))
        if st.session_state["only_estimate"]:
            estimating.begin(lambda: estimate_doctor(spec, settings()))
        else:
            doctor.begin(lambda: start_doctor(spec, settings()))
    if estimating.pending:
        show_estimate(estimating.result("Estimating the cost"))
    if doctor.pending:
        st.query_params["job"] = doctor.started("Testing")
    job_id = st.query_params.get("job")
    if job_id in launches and get_job(database(), job_id).title == entry.name:
        show_doctor(job_id)


def _uploads() -> None:
    if not (uploads := list_uploads(database())):
        return
    rows = [
        [", ".join(each.names), counted(each.users, "run or draft", "runs or drafts")] for each in uploads
    ]
    note = "A file is removed with the last run or draft that uses it."
    show_table(Table("Uploaded files", ["File", "Used by"], rows, [note]))
    if st.button("Remove unused uploads", disabled=all(each.users for each in uploads)):
        remove_unused_uploads(database())
        st.rerun()


def _housekeeping() -> None:
    cleaning = BackgroundWork("cleanup")
    with st.container(horizontal=True, vertical_alignment="center"):
        checking = st.button("Check this installation", icon=":material/health_and_safety:")
        st.button(
            "Clean up",
            icon=":material/mop:",
            help="Removes the memories that stopped runs left behind, here and at vendors.",
            on_click=cleaning.begin,
            args=(lambda: clean_up(settings(), kept=st.session_state["clean_kept"]),),
        )
        st.checkbox("Also remove memories that were kept on purpose", key="clean_kept")
    if checking:
        plain.show("checks", checks=diagnose_setup(settings()))
    if cleaning.pending:
        removed, problems = cleaning.result("Cleaning up")
        problems += left_on_servers(database())
        plain.notice(
            "\n".join([f"Memories removed: {removed:,}.", *problems]), "warning" if problems else "success"
        )
