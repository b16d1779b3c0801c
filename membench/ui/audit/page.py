"""Shows the form for a new audit, and the stored audit that the URL names as `?audit=`."""

import streamlit as st

from membench.audit.checks.registry import BY_NAME
from membench.reports.audit_model import Audit
from membench.reports.names import shortened
from membench.store.audits import list_audits
from membench.store.tables import AuditRow
from membench.ui import plain
from membench.ui.audit.form import show_form
from membench.ui.audit.results import show_audit
from membench.ui.binding import bound
from membench.ui.run_picker import started
from membench.ui.shell import explained
from membench.ui.state import database

_LONGEST_NAMES = 60  # Letters that leave the date in view in a narrow window.


def show() -> None:
    plain.heading("Audit", "Does it leak, does deletion delete, and does it hold up? No judge is needed.")
    rows = {row.id: row for row in list_audits(database())}
    left, right = st.columns([7, 3], gap="medium")
    with right, st.container(border=True), explained():
        show_form()
    with left:
        if not rows:
            plain.empty("No audits yet", "Choose systems and start one. The baselines need no key.")
            plain.show("audit_checks", checks=BY_NAME)
            return
        wanted = st.query_params.get("audit", next(iter(rows)))
        st.selectbox(
            "Stored audit",
            rows,
            None,
            format_func=lambda each: _label(rows[each]),
            label_visibility="collapsed",
            required=True,
            **bound("audit_picker", wanted if wanted in rows else None, _switch_to),
        )
        show_audit(wanted)


def _label(row: AuditRow) -> str:
    names = ", ".join(system.name for system in Audit.model_validate(row.document).systems)
    return f"{shortened(names, _LONGEST_NAMES)} · {started(row)} · {row.id}"


def _switch_to(audit_id: str) -> None:
    st.query_params.from_dict({"audit": audit_id})
