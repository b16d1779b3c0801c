"""Offers a model's opinion on a run's failures and memories, and follows the job that asks for it."""

from functools import partial

import streamlit as st

from membench.explaining.job import CARRY_ON, default_model, destination, start_explaining
from membench.reports.render.opinions import opinions_table
from membench.store.jobs import ACTIVE
from membench.store.opinions import CAUTION, explaining_jobs, list_opinions
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, follow_job, is_watched
from membench.ui.judge.form import offer_estimate
from membench.ui.models import pick_model, require_endpoint_models
from membench.ui.navigation import link
from membench.ui.scorecard.pieces import show_table
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings


def offer_explanation(run: Run) -> None:
    work, latest = BackgroundWork(f"explain {run.id}"), next(iter(explaining_jobs(database(), run.id)), None)
    busy = run.state in ACTIVE or (latest is not None and latest.state in ACTIVE)
    # Drawn only while it is open, since the picker asks the endpoint for its models.
    panel = st.expander("Explain with a model", key="explain", on_change="rerun", type="compact")
    if panel.open:
        with panel:
            with st.container(), explained():
                _form(run, work, busy, latest.done if latest else None)
            if opinions := list_opinions(database(), run.id):
                show_table(opinions_table(run, opinions))
    if work.pending:
        with explained():
            work.started("Choosing what to ask about")
            st.rerun()
    if latest and (is_watched(latest) or panel.open):
        follow_job(latest.id, CARRY_ON)


def _form(run: Run, work: BackgroundWork, busy: bool, done: int | None) -> None:
    plain.caption(
        "A model says why each question failed, and checks flagged memories and a sample of the others. "
        f"Its opinions then appear beside those questions and memories. {CAUTION}"
    )
    if not settings().endpoint("judge").configured:
        link("Setup", "Add a key or an endpoint first")
        return
    st.session_state.setdefault("explain:model", default_model(run, settings()))
    left, right = st.columns(2)
    with left:
        model = pick_model("Model", "explain:model", "judge")
    limit = right.number_input("The most failures, and flagged memories, of each system", 1, value=100)
    spending = spending_form("explain", [model])()
    require_endpoint_models(model)
    if not model:
        return
    plain.caption(destination(model, settings()))
    start = partial(start_explaining, run.id, model, limit, settings(), spending)
    offer_estimate("explanation", (run.id, model, limit, spending, done), partial(start, dry_run=True))
    if st.button("Explain", type="primary", disabled=busy) and not busy:
        work.begin(start)
