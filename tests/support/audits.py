"""Runs small audits in this process."""

from membench.audit.execution import run_audit
from membench.audit.spec import AuditSpec
from membench.settings import load_settings
from tests.support.engine import quiet_channel

SMALL = {"users": 3, "memories": 12, "growth": (1, 3), "rates": (50,), "step_s": 0.05, "patience_s": 0}


def audit_here(*adapters, settings=None, **fields):
    spec = AuditSpec(adapters=adapters, **SMALL | fields)
    return run_audit(quiet_channel(), settings or load_settings(), spec)


def checks_of(adapter, *names, **fields):
    return audit_here(adapter, checks=names, **fields).systems[0].checks


def leftovers(home):
    return [path for folder in ("workspaces", "preflights") for path in home.glob(f"{folder}/*")]
