"""Names the checks, with the question that each answers."""

from collections.abc import Callable
from typing import NamedTuple

from membench.adapters.system import ResolvedSystem
from membench.audit.checks import erase, forget, freshness, growth, isolation, load, neighbours
from membench.audit.checks.common import CheckWorkload, Trial
from membench.audit.spec import AuditSpec
from membench.reports.audit_model import CheckName, CheckResult


class AuditCheck(NamedTuple):
    question: str
    run: Callable[[Trial], CheckResult]
    workload: Callable[[AuditSpec, ResolvedSystem], CheckWorkload]


BY_NAME: dict[CheckName, AuditCheck] = {
    "isolation": AuditCheck("Does anyone get another user's fact?", isolation.check, isolation.workload),
    "erase": AuditCheck("Is a deleted user all gone?", erase.check, erase.workload),
    "neighbours": AuditCheck("Does deleting a user spare the others?", neighbours.check, neighbours.workload),
    "forget": AuditCheck("Can one session be removed alone?", forget.check, forget.workload),
    "freshness": AuditCheck("How soon is a write found?", freshness.check, freshness.workload),
    "growth": AuditCheck("What does a longer history do?", growth.check, growth.workload),
    "load": AuditCheck("Which request rate holds?", load.check, load.workload),
}
