"""Stores audits as they go, so that any tab or terminal can follow one."""

from typing import Any

from sqlmodel import col, select

from membench.errors import InputError
from membench.store.database import Database
from membench.store.jobs import notice_lost_processes
from membench.store.runs import touch
from membench.store.tables import AuditRow, Job, Run

# An audit's format has one word for every stop that is neither a cancellation nor a lost process.
_STATES = {"queued": "running", "paused": "stopped", "failed": "stopped"}


def create_audit(db: Database, title: str, document: dict[str, Any]) -> None:
    """Store an audit with its job in one step, so that no kill parts them. The caller owns the job."""
    with db.write() as session:
        session.add(Job(id=document["id"], kind="audit", title=title))
        session.add(AuditRow(id=document["id"], document=document))


def save_audit(db: Database, document: dict[str, Any]) -> None:
    """Store the audit as far as it has come. The caller owns its job."""
    adapters = {system["adapter"] for system in document["systems"]}
    with db.write() as session:
        row = session.get_one(AuditRow, document["id"])
        row.document = document
        session.add(row)
        for run_id, plan in session.exec(select(Run.id, Run.plan_json)).all():
            if any(system["adapter"] in adapters for system in plan["systems"]):
                touch(session, run_id)  # Its scorecard may show this audit.


def list_audits(db: Database) -> list[AuditRow]:
    """Return every audit, the newest first."""
    notice_lost_processes(db)
    return stored_audits(db)


def stored_audits(db: Database) -> list[AuditRow]:
    """Return every audit without writing, so one whose process has died may still show as running."""
    with db.read() as session:
        rows = list(session.exec(select(AuditRow).order_by(col(AuditRow.created_at).desc())))
    return [*map(_in_its_jobs_state, rows)]


def get_audit(db: Database, reference: str) -> AuditRow:
    """The audit with this id, or the newest for "latest"."""
    notice_lost_processes(db)
    newest = select(AuditRow).order_by(col(AuditRow.created_at).desc()).limit(1)
    with db.read() as session:
        row = session.exec(newest).first() if reference == "latest" else session.get(AuditRow, reference)
    if row is None:
        raise InputError(f"There is no audit {reference!r}. `membench audits` lists them.")
    return _in_its_jobs_state(row)


def _in_its_jobs_state(row: AuditRow) -> AuditRow:
    state = _STATES.get(row.job.state, row.job.state)
    row.document = row.document | {"state": state, "stop_reason": row.job.stop_reason}
    return row
