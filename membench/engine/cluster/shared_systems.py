"""Shares a run's systems among its tasks on one Dask worker, so that each keeps one process there."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from membench.adapters.system import ResolvedSystem
from membench.engine.planning.plan import resolve_systems
from membench.settings import Settings
from membench.spec import RunSpec

_POLL_S = 0.5


@dataclass
class _Shared:
    systems: Mapping[str, ResolvedSystem]
    tasks: int = 0


_lock = threading.Lock()
_by_lease: dict[str, _Shared] = {}


@contextmanager
def shared_systems(
    lease: str, spec: RunSpec, settings: Settings, client: Any
) -> Iterator[Mapping[str, ResolvedSystem]]:
    """Lend a task the run's systems, which stay open while the coordinator's future `lease` exists."""
    with _lock:
        if lease not in _by_lease:
            _by_lease[lease] = _Shared(resolve_systems(spec.adapters, settings))
            threading.Thread(target=_close_after_the_run, args=(lease, client), daemon=True).start()
        shared = _by_lease[lease]
        shared.tasks += 1
    try:
        yield shared.systems
    finally:
        with _lock:
            shared.tasks -= 1


def _close_after_the_run(lease: str, client: Any) -> None:
    while True:
        time.sleep(_POLL_S)
        held = False
        with suppress(Exception):  # The scheduler may be gone.
            held = bool(client.sync(client.scheduler.who_has, keys=[lease])[lease])
        with _lock:
            if not held and not _by_lease[lease].tasks:
                systems = _by_lease.pop(lease).systems
                break
    for system in systems.values():
        system.close()
