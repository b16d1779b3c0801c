"""Offers to extend a run that has no pick yet. The form starts at the size that the brief advises."""

from functools import partial
from typing import Any

import streamlit as st

from membench.adapters.registry import BUILT_IN, refuse_local_code
from membench.engine.launching import extend_run
from membench.jobs.spending import over_cap_warnings
from membench.model_config import NO_CAP, Spending
from membench.reports.decision.next_step import NextStep, can_extend
from membench.reports.model import Scorecard
from membench.reports.render.brief import Brief
from membench.spec import SystemSpec
from membench.store.runs import get_run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork, estimate_on_request
from membench.ui.launch.estimate import is_free
from membench.ui.navigation import go
from membench.ui.shell import explained
from membench.ui.spending import spending_form
from membench.ui.state import database, settings

_OPEN = "extending"


def offer_extension(card: Scorecard, brief: Brief) -> None:
    if can_extend(card) and not brief.decision.pick:
        toggled = None if st.session_state.get(_OPEN) == card.run.id else card.run.id
        st.button(
            "Extend this run",
            icon=":material/add:",
            on_click=st.session_state.update,
            args=[{_OPEN: toggled}],
        )


def show_extension(card: Scorecard, step: NextStep) -> None:
    if st.session_state.get(_OPEN) == card.run.id:
        with st.container(border=True), explained():
            _form(card, step)


def _form(card: Scorecard, step: NextStep) -> None:
    run = get_run(database(), card.run.id)
    spec, key = run.spec, f"extend:{run.id}"
    plain.caption("This makes a new run with these results and what you add. You pay only for what is new.")
    sizes = step.sizes if step.kind == "more_questions" else {}
    left, middle, right = st.columns([1, 1, 2])
    changes = {
        name: column.number_input(label, 1, value=sizes.get(name), placeholder="As now", key=f"{key}:{name}")
        for name, label, column in (
            ("limit", "Questions in all", left),
            ("max_cases", "Conversations in all", middle),
        )
    }
    others = [name for name in BUILT_IN if name not in {entry.adapter for entry in spec.adapters}]
    chosen = right.multiselect("Systems to add", others, select_all=False, key=f"{key}:systems")
    joining = [SystemSpec(adapter=name) for name in chosen]
    refuse_local_code(joining, (), settings())
    data = spec.data and st.text_input("Data that has grown", placeholder="A path, if it has moved", key=key)
    given: dict[str, Any] = {
        name: value for name, value in (changes | {"data": (data or "").strip()}).items() if value
    }
    start = partial(extend_run, run.id, settings(), joining, **given)
    terms = Spending()
    if not is_free(spec.changed(adapters=[*spec.adapters, *joining])):
        first = Spending(prices=spec.prices, model_options=spec.model_options)
        terms = spending_form(key, [spec.reader_model, *spec.judge_models], first)()
        uncapped = dict(terms) | {"budget": NO_CAP}  # So that another budget needs no new estimate.
        estimate = estimate_on_request(
            key, repr((given, chosen, uncapped)), partial(start, dry_run=True, **uncapped)
        )
        if estimate is None:
            return
        plain.caption(estimate.work)
        plain.show("estimate", estimate=estimate)
        for warning in over_cap_warnings(terms, estimate.known_usd):
            plain.notice(warning, "warning")
    job = BackgroundWork(key)
    if st.button("Start the extension", type="primary"):
        job.begin(partial(start, **dict(terms)))
    if job.pending:
        go("Scorecard", run=job.started("Checking the data, systems and keys"))
