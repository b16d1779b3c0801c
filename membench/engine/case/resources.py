"""Holds what the cases of one run share within one process: systems, models, reader and sink."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from membench.adapters.registry import ResolvedSystem
from membench.benchmarks.registry import get_benchmark
from membench.engine.case.quotes import QuoteLookup
from membench.engine.case.reader import Reader
from membench.errors import MembenchError, describe
from membench.models.gateway import Gateway
from membench.models.interface import Ledger, Models, ReplyCache
from membench.records import Phase, Usage
from membench.redaction import Scrubber
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store.changes import Change, UsageChange

log = logging.getLogger(__name__)
DEFAULT_WORKERS = 8  # Where something waits for a network.


class Sink(Protocol):
    """Accepts changes to store: the writer, or a channel to it from another machine."""

    def put(self, change: Change) -> None: ...

    def flush(self) -> None: ...


@dataclass(frozen=True)
class RunAssignment:
    """What a process must be told to work on a run."""

    run_id: str  # In a sweep, the run that ingests.
    spec: RunSpec
    judge: JudgeSpec | None
    pass_number: int | None


def scrubber_for(settings: Settings, spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> Scrubber:
    in_options = [secret for system in systems.values() for secret in system.secrets]
    return Scrubber([*settings.secrets(), *spec.secrets(), *in_options])


class RunResources:
    def __init__(
        self,
        assignment: RunAssignment,
        systems: Mapping[str, ResolvedSystem],
        settings: Settings,
        *,
        sink: Sink,
        stop: threading.Event,
        ledger: Ledger | None,
        cache: ReplyCache | None,
        quoted: QuoteLookup,
    ) -> None:
        spec = assignment.spec
        self.assignment = assignment
        self.spec = spec
        self.systems = systems
        self.settings = settings
        self.sink = sink
        self.quoted = quoted
        self.rules = get_benchmark(spec.benchmark).rules
        self.reader = Reader(spec.reader_model, spec, self.rules) if spec.reader_model else None
        self.scrub = scrubber_for(settings, spec, systems)
        self.gateway = Gateway(
            settings, spec, on_usage=self._record_usage, stop=stop, ledger=ledger, cache=cache
        )
        # `--workers 0` adds threads for the models, which must not become more load on a memory system.
        self.search_slots = {name: threading.Semaphore(spec.workers or DEFAULT_WORKERS) for name in systems}
        self.excerpted: set[tuple[str, str]] = set()  # Runs and questions whose gold turns are stored.

    def models(self, run_id: str, system: str, phase: Phase, sdk_scope: str = "") -> Models:
        # The runs of a sweep share one gateway, so the account names the run too.
        return self.gateway.client(f"{run_id}/{system}", phase=phase, sdk_scope=sdk_scope)

    def _record_usage(self, usage: Usage) -> None:
        run_id, _, system = usage.system.partition("/")
        self.sink.put(UsageChange(run_id, replace(usage, system=system)))


def report_error(resources: RunResources, error: Exception, what: str) -> str:
    """Log an error, with its traceback if it is somebody else's, and return it fit for storing."""
    message = resources.scrub(describe(error))[:2000]
    if not isinstance(error, MembenchError):
        log.warning("%s: %s", what, message, exc_info=error)
    else:  # A traceback from a system's own process comes as a note.
        notes = map(resources.scrub, getattr(error, "__notes__", ()))
        log.warning("%s: %s", what, "\n".join([message, *notes]))
    return message
