"""Runs small audits in this process."""

import json
from pathlib import Path

from membench.audit.execution import run_audit
from membench.audit.spec import AuditSpec
from membench.settings import load_settings
from tests.support.cli import membench
from tests.support.engine import quiet_channel

SMALL = {"users": 3, "memories": 12, "growth": (1, 3), "rates": (50,), "step_s": 0.05, "patience_s": 0}


def audit_here(*adapters, settings=None, **fields):
    spec = AuditSpec(adapters=adapters, **SMALL | fields)
    return run_audit(quiet_channel(), settings or load_settings(), spec)


def checks_of(adapter, *names, **fields):
    return audit_here(adapter, checks=names, **fields).systems[0].checks


def assert_passes_smallest_audit(adapter, *flags):
    """The four pass-or-fail checks, through the command line. `pytest -rP` shows what they found."""
    names = ("isolation", "erase", "neighbours", "forget")
    sizes = ("--users=2", "--memories=1", "--save-audit=audit.json")
    membench("audit", f"--adapter={adapter}", *(f"--check={name}" for name in names), *sizes, *flags)
    [system] = json.loads(Path("audit.json").read_text(encoding="utf-8"))["systems"]
    print(json.dumps(system, indent=1))
    assert {name: check["result"] for name, check in system["checks"].items()} == dict.fromkeys(names, "pass")


def leftovers(home):
    return [path for folder in ("workspaces", "preflights") for path in home.glob(f"{folder}/*")]
