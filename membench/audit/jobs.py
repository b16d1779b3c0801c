"""Starts an audit or the doctor's checks, or their estimate or clean-up, in a worker process."""

from membench.audit.spec import AuditSpec, ProbeSpec
from membench.jobs.supervisor import Launch
from membench.settings import Settings
from membench.spec import RunSpec


def start_audit(spec: AuditSpec, settings: Settings) -> Launch:
    """Start an audit. The result is its id."""
    return _launch("execution:run_audit", spec, settings)


def estimate_audit(spec: AuditSpec, settings: Settings) -> Launch:
    """Start estimating an audit. The result is an `Estimate`."""
    return _launch("estimate:estimate", spec, settings)


def start_doctor(spec: ProbeSpec, settings: Settings, own: RunSpec | None = None) -> Launch:
    """Start the doctor's checks. The result is each system's list of checks, by the system's name."""
    return _launch("doctor:diagnose", spec, settings, own=own)


def estimate_doctor(spec: ProbeSpec, settings: Settings, own: RunSpec | None = None) -> Launch:
    """Start estimating the doctor's checks. The result is an `Estimate`."""
    return _launch("doctor:estimate", spec, settings, own=own)


def clean_up_probes(spec: ProbeSpec, settings: Settings) -> Launch:
    """Start removing what crashed checks left. The result has a line for each namespace that remains."""
    return _launch("probing:remove_leftovers", spec, settings)


def _launch(target: str, spec: ProbeSpec, settings: Settings, **arguments: object) -> Launch:
    return Launch(f"membench.audit.{target}", settings, spec.secrets(), spec=spec, **arguments)
