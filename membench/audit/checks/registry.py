"""Names the checks, with the question that each answers."""

from collections.abc import Callable
from typing import NamedTuple

from membench.adapters.system import ResolvedSystem
from membench.audit.checks import erase, forget, freshness, growth, isolation, load, neighbours
from membench.audit.checks.common import Trial, Workload
from membench.audit.spec import AuditSpec
from membench.reports.audit_model import CheckName, CheckResult


class Check(NamedTuple):
    question: str
    run: Callable[[Trial], CheckResult]
    workload: Callable[[AuditSpec, ResolvedSystem], Workload]


BY_NAME: dict[CheckName, Check] = {
    "isolation": Check("Does anyone get another user's fact?", isolation.check, isolation.workload),
    "erase": Check("Is a deleted user all gone?", erase.check, erase.workload),
    "neighbours": Check("Does deleting a user spare the others?", neighbours.check, neighbours.workload),
    "forget": Check("Can one session be removed alone?", forget.check, forget.workload),
    "freshness": Check("How soon is a write found?", freshness.check, freshness.workload),
    "growth": Check("What does a longer history do?", growth.check, growth.workload),
    "load": Check("Which request rate holds?", load.check, load.workload),
}
