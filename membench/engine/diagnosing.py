"""Runs the doctor in a worker process, which keeps SDKs and their hangs out of the dashboard."""

from membench.engine.doctor import Check, diagnose
from membench.engine.host import Host
from membench.engine.supervisor import Launch
from membench.settings import Settings
from membench.spec import SystemSpec


def start_diagnosis(spec: SystemSpec, settings: Settings, model: str | None) -> Launch:
    """Its result is a list of checks."""
    return Launch(f"{__name__}:diagnosis", settings, spec.secrets(), spec=spec, model=model)


def diagnosis(host: Host, settings: Settings, spec: SystemSpec, model: str | None) -> list[Check]:
    return diagnose(spec, settings, model)
