"""Runs small audits in this process."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from membench.audit.execution import run_audit
from membench.audit.spec import AuditSpec
from membench.jobs.context import JobContext
from membench.reports.audit_model import Audit
from membench.settings import load_settings
from membench.store.audits import get_audit
from membench.store.database import open_database
from tests.support.cli import COMMAND, membench_here
from tests.support.flawed_stores import store

SMALL = {"users": 3, "memories": 12, "growth": (1, 3), "rates": (50,), "step_s": 0.05, "patience_s": 0}


def audit_here(*adapters, settings=None, **fields):
    spec = AuditSpec(adapters=adapters, **SMALL | fields)
    settings = settings or load_settings()
    audit_id = run_audit(JobContext(), settings, spec)
    return Audit.model_validate(get_audit(open_database(settings.database), audit_id).document)


def checks_of(adapter, *names, **fields):
    return audit_here(adapter, checks=names, **fields).systems[0].checks


def assert_passes_smallest_audit(adapter, *flags, but=None):
    """The four pass-or-fail checks, through the command line. `pytest -rP` shows what they found."""
    names = ("isolation", "erase", "neighbours", "forget")
    sizes = ("--users=2", "--memories=1", "--save-audit=audit.json")
    asked = (f"--check={name}" for name in names)
    membench_here("audit", f"--adapter={adapter}", *asked, *sizes, *flags, expect=1 if but else 0)
    [system] = json.loads(Path("audit.json").read_text(encoding="utf-8"))["systems"]
    print(json.dumps(system, indent=1))
    results = {name: check["result"] for name, check in system["checks"].items()}
    assert results == {name: "fail" if name == but else "pass" for name in names}


@contextmanager
def hanging(name):
    """Yields a command whose system hangs in its first write, and the id of its worker process."""
    arguments = [*COMMAND, name, "--adapter", store("Hangs"), "-q"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        try:
            while not (worker := "".join(p.read_text("utf-8") for p in Path().glob("remote-membench*"))):
                assert command.poll() is None
                time.sleep(0.05)
            yield command, int(worker)
        finally:
            command.kill()


def leftovers(home):
    return [path for folder in ("workspaces", "preflights") for path in home.glob(f"{folder}/*")]
