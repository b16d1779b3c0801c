"""Shows one audit: its progress, the matrix of systems and checks, one check in full, and the curves."""

import streamlit as st

from membench.audit.checks.registry import BY_NAME
from membench.audit.jobs import clean_up_probes
from membench.audit.spec import ProbeSpec
from membench.reports.audit_model import Audit
from membench.reports.folders import FolderHider
from membench.reports.render.audits import check_tables, key_figure
from membench.reports.render.charts.audits import audit_charts
from membench.reports.wording import counted
from membench.store.audits import get_audit
from membench.ui import plain
from membench.ui.clickable import show_clickable
from membench.ui.field_names import in_page_words
from membench.ui.jobs import BackgroundWork, follow_job
from membench.ui.scorecard.pieces import show_charts_in_pairs, show_table
from membench.ui.shell import explained
from membench.ui.state import database, settings

_REFRESH_S = 1.0
_TONES: dict[str, plain.Tone] = {
    "pass": "success",
    "fail": "error",
    "measured": "info",
    "not_verified": "warning",
}


def show_audit(reference: str) -> None:
    audit = Audit.model_validate(get_audit(database(), reference).document)
    if audit.state != "finished":
        follow_job(audit.id, "Its finished checks are kept. Start another audit for the rest.")
    if audit.state == "running":
        st.fragment(_show_so_far, run_every=_REFRESH_S)(audit.id)
        for system in audit.systems:
            plain.caption(system.estimate or "")
        return
    if audit.state != "finished" or audit.warnings:
        _offer_clean_up(audit)
    _matrix(audit)
    for warning in [*(f"{s.name}: {w}" for s in audit.systems for w in s.warnings), *audit.warnings]:
        plain.notice(in_page_words(warning), "quiet")
    show_charts_in_pairs(audit_charts(audit.systems))
    document = FolderHider()(audit).model_dump_json(indent=2)
    st.download_button("Download as JSON", document, f"audit-{audit.id}.json", on_click="ignore")


def _show_so_far(audit_id: str) -> None:
    with explained():
        audit = Audit.model_validate(get_audit(database(), audit_id).document)
        if audit.state != "running":
            st.rerun()
        _matrix(audit)


def _matrix(audit: Audit) -> None:
    """Draw the matrix, and beneath it the check that the URL names, or else the first that failed."""
    cells = [(at, name) for at, system in enumerate(audit.systems) for name in system.checks]
    failures = [(at, name) for at, system in enumerate(audit.systems) for name in system.failed]
    wanted = st.query_params.get("system"), st.query_params.get("check")
    chosen = next(((at, name) for at, name in cells if (str(at), name) == wanted), next(iter(failures), None))
    show_clickable(
        "audit_matrix",
        "audit_matrix",
        audit=audit,
        questions={name: BY_NAME[name].question for _, name in cells},
        chosen=chosen,
        tones=_TONES,
        key_figure=key_figure,
    )
    if chosen is None:
        plain.caption("Click a result to see what was found.")
        return
    system, name = audit.systems[chosen[0]], chosen[1]
    check = system.checks[name]
    plain.section(f"{system.name}: {name}", BY_NAME[name].question)
    plain.notice(in_page_words(check.detail), _TONES[check.result])
    if check.offences:
        plain.show("audit_offences", offences=check.offences)
        if note := check.sample_note(len(check.offences)):
            plain.caption(note)
    for table in check_tables(check):
        show_table(table)


def _offer_clean_up(audit: Audit) -> None:
    job = BackgroundWork("audit clean-up")
    if st.button("Remove what it left"):
        job.begin(lambda: clean_up_probes(ProbeSpec(adapters=audit.settings["adapters"]), settings()))
    if job.pending:
        problems = job.result("Removing")
        left = f"{counted(len(problems), 'user')} could not be removed."
        message = "\n".join([left, *problems]) if problems else "Nothing is left."
        plain.notice(message, "error" if problems else "success")
