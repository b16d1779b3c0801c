"""Draws the form that estimates and starts an audit. `?clone=RUN` fills in a run's systems and options."""

from typing import Any

import streamlit as st

from membench.adapters.registry import Entry, catalogue, refuse_local_code
from membench.audit.checks.registry import BY_NAME
from membench.audit.jobs import estimate_audit, start_audit
from membench.audit.spec import AuditSpec
from membench.engine.run.stored_spec import require_secrets
from membench.errors import InputError
from membench.model_config import Spending
from membench.reports.audit_model import CHECKS
from membench.spec import RunSpec
from membench.store.jobs import ACTIVE, list_jobs
from membench.store.runs import get_run
from membench.ui import plain
from membench.ui.doctor import show_estimate
from membench.ui.jobs import BackgroundWork, estimate_on_request
from membench.ui.spending import spending_form
from membench.ui.state import database, settings

_DEFAULTS = {name: field.default for name, field in AuditSpec.model_fields.items()}
_LABELS = {
    "users": "Users at once",
    "memories": "Facts to erase",
    "growth": "Multiples of the history",
    "rates": "Searches a second",
    "step_s": "Seconds at each rate",
    "patience_s": "Seconds to wait for a late change",
}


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
    checks = st.pills(
        "Checks",
        CHECKS,
        selection_mode="multi",
        default=CHECKS,
        key="audit_checks",
        help="\n".join(f"- **{name}**: {BY_NAME[name].question}" for name in CHECKS),
    )
    with st.expander("Model and sizes"):
        fields = _details(run)
    models = [fields["answer_model"] or settings().answer_model]
    spending = spending_form("audit", models, Spending(prices=run.prices) if run else None)
    if not (chosen and checks):
        plain.caption("Choose at least one system and one check.")
        return
    spec = AuditSpec.from_form(_LABELS, adapters=chosen, checks=checks, **fields, **dict(spending()))
    refuse_local_code(spec.adapters, [spec.answer_model], settings())
    for adapter in spec.adapters:
        require_secrets(adapter)
    _actions(spec)


def _contenders(run: RunSpec, entries: dict[str, Entry]) -> list[str]:
    return [str(adapter) for adapter in run.adapters if adapter.adapter in entries]


def _details(run: RunSpec | None) -> dict[str, Any]:
    model = st.text_input(
        "Model",
        (run and run.answer_model) or "",
        placeholder=settings().answer_model,
        help="For a system that needs one and names none.",
    )
    fields = {
        "answer_model": model.strip() or None,
        "users": st.number_input(_LABELS["users"], value=_DEFAULTS["users"]),
        "memories": st.number_input(_LABELS["memories"], value=_DEFAULTS["memories"]),
        "growth": _numbers(_LABELS["growth"], "1, 10, 100") or _DEFAULTS["growth"],
        "rates": _numbers(_LABELS["rates"], "Automatic, or such as 1, 2, 5"),
        "step_s": st.number_input(_LABELS["step_s"], value=_DEFAULTS["step_s"], format="%g"),
    }
    patience = st.number_input(_LABELS["patience_s"], 0.0, value=None, format="%g", placeholder="Automatic")
    return fields | {"patience_s": patience}


def _numbers(label: str, placeholder: str) -> list[str]:
    return st.text_input(label, placeholder=placeholder).replace(",", " ").split()


def _actions(spec: AuditSpec) -> None:
    starting = BackgroundWork("audit")
    if st.button("Start the audit", type="primary") and not starting.pending:
        if any(job.kind == "audit" and job.state in ACTIVE for job in list_jobs(database())):
            raise InputError("An audit is running, and a second would disturb its timings.")
        starting.begin(lambda: start_audit(spec, settings()))
    estimate = estimate_on_request("audit", spec.model_dump_json(), lambda: estimate_audit(spec, settings()))
    if estimate:
        show_estimate(estimate)
    if starting.pending:
        audit_id = starting.started("Checking the systems")
        kept = {"clone": st.query_params["clone"]} if "clone" in st.query_params else {}
        st.query_params.from_dict({"audit": audit_id, **kept})
        st.rerun()
