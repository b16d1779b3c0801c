"""Finds what stored audits say about the systems of a run."""

from collections.abc import Sequence

from membench.reports.audit_model import CHECKS, Audit, SystemAudit
from membench.store.audits import stored_audits
from membench.store.database import Database
from membench.store.plan import SystemPlan


def latest_audits(db: Database, systems: Sequence[SystemPlan]) -> dict[str, SystemAudit]:
    """Return, by name, the latest result of each check for the systems that have been audited."""
    audited = [each for row in stored_audits(db) for each in Audit.model_validate(row.document).systems]
    merged = {
        system.name: _merged([each for each in audited if _identity(each) == _identity(system)])
        for system in systems
    }
    return {name: audit for name, audit in merged.items() if audit}


def _identity(system: SystemPlan | SystemAudit) -> tuple[object, ...]:
    """Return what identifies a system. A class file is the same under any path while its content is."""
    adapter = system.adapter.rpartition(":")[2] if system.source_sha256 else system.adapter
    return adapter, system.options, system.sdk_version, system.source_sha256


def _merged(newest_first: list[SystemAudit]) -> SystemAudit | None:
    """Keep each check's latest finding, so that a later audit that skips a check cannot hide a failure."""
    checks = {}
    for name in CHECKS:
        done = [check for each in newest_first if (check := each.checks.get(name)) and check.checked_at]
        if done:
            checks[name] = next((check for check in done if check.result != "not_verified"), done[0])
    if not checks:
        return None
    return newest_first[0].model_copy(update={"checks": checks, "cost_usd": None, "estimate": None})
