"""Starts an audit, or its estimate or clean-up, in a worker process."""

from membench.audit.spec import AuditSpec
from membench.engine.process.supervisor import Launch
from membench.settings import Settings


def start_audit(spec: AuditSpec, settings: Settings) -> Launch:
    """`wait_started` gives the audit's id, and its result is the `Audit`."""
    return Launch("membench.audit.execution:run_audit", settings, spec.secrets(), spec=spec)


def estimate_audit(spec: AuditSpec, settings: Settings) -> Launch:
    """Its result is a `SystemEstimate` for each system."""
    return Launch("membench.audit.estimate:estimate", settings, spec.secrets(), spec=spec)


def clean_up_audit(spec: AuditSpec, settings: Settings) -> Launch:
    """Its result is a line about each namespace that a crashed audit left, and that is still there."""
    return Launch("membench.audit.execution:remove_leftovers", settings, spec.secrets(), spec=spec)
