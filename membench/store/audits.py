"""Stores audits as they go, so that any tab or terminal can follow or cancel one."""

import secrets
from typing import Any

from sqlalchemy import update
from sqlmodel import col, select

from membench.errors import InputError
from membench.models.spending.ledger_file import read_liability
from membench.store.database import Database
from membench.store.runs import own_run, touch
from membench.store.spending import ledger_path
from membench.store.tables import AuditRow, Run


def new_audit_id() -> str:
    return f"a{secrets.token_hex(4)[1:]}"


def save_audit(db: Database, document: dict[str, Any], task: str = "") -> None:
    """The caller holds `own_run` for the audit's id."""
    adapters = {system["adapter"] for system in document["systems"]}
    with db.write() as session:
        row = session.get(AuditRow, document["id"]) or AuditRow(id=document["id"])
        row.state, row.task, row.document = document["state"], task, document
        session.add(row)
        for run_id, plan in session.exec(select(Run.id, Run.plan_json)).all():
            if any(system["adapter"] in adapters for system in plan["systems"]):
                touch(session, run_id)  # Its scorecard may show this audit.


def list_audits(db: Database) -> list[AuditRow]:
    """Newest first."""
    _mark_interrupted(db)
    return stored_audits(db)


def stored_audits(db: Database) -> list[AuditRow]:
    """As `list_audits`, but it never writes, so one that has lost its process may show as running."""
    with db.read() as session:
        return list(session.exec(select(AuditRow).order_by(col(AuditRow.created_at).desc())))


def get_audit(db: Database, reference: str) -> AuditRow:
    """The audit with this id, or the newest for "latest"."""
    _mark_interrupted(db)
    newest = select(AuditRow).order_by(col(AuditRow.created_at).desc()).limit(1)
    with db.read() as session:
        row = session.exec(newest).first() if reference == "latest" else session.get(AuditRow, reference)
    if row is None:
        raise InputError(f"There is no audit {reference!r}. `membench audits` lists them.")
    return row


def request_cancel(db: Database, audit_id: str) -> None:
    statement = update(AuditRow).where(col(AuditRow.id) == audit_id).values(cancel_requested=True)
    with db.write() as session:
        session.connection().execute(statement)


def cancel_requested(db: Database, audit_id: str) -> bool:
    return bool(db.rows("SELECT 1 FROM audit WHERE id = ? AND cancel_requested", [audit_id]))


def _mark_interrupted(db: Database) -> None:
    """A running audit that nobody owns has lost its process."""
    for (audit_id,) in db.rows("SELECT id FROM audit WHERE state = 'running'"):
        try:
            with own_run(db, audit_id, wait_s=0):
                _record_lost_process(db, audit_id)
        except InputError:
            continue


def _record_lost_process(db: Database, audit_id: str) -> None:
    ledger = ledger_path(db, audit_id)
    reason = "Its process ended early. `membench cleanup` removes anything that it left."
    if liability := read_liability(ledger):
        reason += f" It spent at most ${liability.usd:.4f} of its budget."
    with db.write() as session:
        row = session.get_one(AuditRow, audit_id)
        if row.state == "running":
            row.state, row.task = "cancelled" if row.cancel_requested else "interrupted", ""
            row.document = row.document | {"state": row.state, "stop_reason": reason}
    ledger.unlink(missing_ok=True)
