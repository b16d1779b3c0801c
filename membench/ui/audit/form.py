"""Draws the form that estimates and starts an audit. `?clone=RUN` fills in a run's systems and options."""

from typing import Any

import streamlit as st

from membench.adapters.registry import Entry, catalogue, require_no_local_code
from membench.audit.checks.load import GENTLE_RATES
from membench.audit.jobs import estimate_audit, start_audit
from membench.audit.spec import AuditSpec
from membench.engine.run.stored_spec import require_secrets
from membench.errors import InputError
from membench.reports.audit_model import CHECKS
from membench.spec import RunSpec
from membench.store.audits import list_audits
from membench.store.runs import get_run
from membench.ui import plain
from membench.ui.jobs import BackgroundWork
from membench.ui.state import database, settings

_DEFAULTS = {name: field.default for name, field in AuditSpec.model_fields.items()}


def show_form() -> None:
    plain.section("New audit", "It writes invented facts for throwaway users, and removes them afterwards.")
    entries = {e.name: e for e in catalogue(settings()) if e.role == "contender" and not e.local_only}
    clone = st.query_params.get("clone")
    run = get_run(database(), clone).spec if clone else None
    cloned = _contenders(run, entries) if run else []
    chosen = st.multiselect(
        "Systems",
        dict.fromkeys([*cloned, *entries]),
        cloned or ["bm25"],
        accept_new_options=True,
        help="Choose one, or type it with options, as in mem0:infer=false.",
        key=f"audit_systems:{clone}",
    )
    checks = st.pills("Checks", CHECKS, selection_mode="multi", default=CHECKS, key="audit_checks")
    with st.expander("Model, budget and sizes"):
        fields = _details(run)
    if not (chosen and checks):
        plain.caption("Choose at least one system and one check.")
        return
    spec = AuditSpec(adapters=chosen, checks=checks, **fields)
    require_no_local_code(spec.as_run(settings()) if spec.answer_model else _without_model(spec), settings())
    for adapter in spec.adapters:
        require_secrets(adapter)
    _actions(spec)


def _contenders(run: RunSpec, entries: dict[str, Entry]) -> list[str]:
    return [str(adapter) for adapter in run.adapters if adapter.adapter in entries]


def _without_model(spec: AuditSpec) -> RunSpec:
    """The model in the settings is the user's own choice, and may be a local command."""
    return RunSpec(benchmark="demo", adapters=spec.adapters)


def _details(run: RunSpec | None) -> dict[str, Any]:
    model = st.text_input(
        "Model",
        (run and run.answer_model) or "",
        placeholder=settings().answer_model,
        help="For a system that needs one and names none.",
    )
    fields = {
        "answer_model": model.strip() or None,
        "budget": st.number_input("Budget in dollars", 0.0, value=None, format="%g", placeholder="No cap"),
        "users": st.number_input("Users at once", value=_DEFAULTS["users"]),
        "memories": st.number_input("Facts to erase", value=_DEFAULTS["memories"]),
        "growth": _numbers("Multiples of the history", "1, 10, 100") or _DEFAULTS["growth"],
        "rates": _numbers("Searches a second", ", ".join(f"{rate:g}" for rate in GENTLE_RATES)),
        "step_s": st.number_input("Seconds at each rate", value=_DEFAULTS["step_s"], format="%g"),
    }
    patience = st.number_input("Seconds to wait for a late change", 0.0, value=None, format="%g")
    return fields | {"patience_s": patience}


def _numbers(label: str, placeholder: str) -> list[str]:
    return st.text_input(label, placeholder=placeholder).replace(",", " ").split()


def _actions(spec: AuditSpec) -> None:
    starting, estimating = BackgroundWork("audit"), BackgroundWork("audit estimate")
    with st.container(horizontal=True):
        if st.button("Start the audit", type="primary") and not starting.pending:
            if any(row.state == "running" for row in list_audits(database())):
                raise InputError("An audit is running, and a second would disturb its timings.")
            starting.begin(lambda: start_audit(spec, settings()))
        if st.button("Estimate"):
            estimating.begin(lambda: estimate_audit(spec, settings()))
    if estimating.pending:
        for line in estimating.result("Estimating"):
            plain.notice(str(line), "quiet")
    if starting.pending:
        audit_id = starting.started("Checking the systems")
        kept = {"clone": st.query_params["clone"]} if "clone" in st.query_params else {}
        st.query_params.from_dict({"audit": audit_id, **kept})
        st.rerun()
