"""Holds what audits and the doctor do alike: check their cost first, stop at once, and leave nothing."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from membench.adapters.registry import ResolvedSystem
from membench.audit.estimate import Estimate
from membench.audit.spec import ProbeSpec
from membench.engine.run.cleanup_ledger import remove_probe_leftovers
from membench.jobs.context import JobContext
from membench.settings import Settings

NOT_COMPLETED = "It was not completed."
_CANCEL_POLL_S = 0.2
_CLEAN_UP_S = 600.0  # For a cancelled job to remove the users that it made, which may be at a vendor.


def prepare(job: JobContext, systems: Mapping[str, ResolvedSystem], estimate: Estimate) -> None:
    """Say what the job will cost, hide its systems' keys, and ask for time to clean up after a stop."""
    job.hide([secret for system in systems.values() for secret in system.secrets])
    job.wind_down_s = _CLEAN_UP_S
    for system in estimate.systems:
        job.note(str(system))
    for warning in estimate.warnings:
        job.warn(warning)


def remove_leftovers(job: JobContext, settings: Settings, spec: ProbeSpec) -> list[str]:
    """Remove what stopped checks of these same systems have left. Return why any of it stays."""
    return remove_probe_leftovers(settings, spec.adapters, only_given=True)[1]


@contextmanager
def ending_on_stop(job: JobContext, systems: Iterable[ResolvedSystem]) -> Iterator[None]:
    """End the systems' processes on a cancellation, since a call in flight may take hours."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_CANCEL_POLL_S):
            if job.stop.is_set():
                for system in systems:
                    system.close()
                return

    threading.Thread(target=watch, name="cancel", daemon=True).start()
    try:
        yield
    finally:
        done.set()
