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
from membench.models.client import Client
from membench.models.gateway import Gateway
from membench.models.interface import Ledger, ReplyCache
from membench.records import Phase, ServedModel, Usage
from membench.redaction import Scrubber
from membench.scoring.stemmer import load_stemmer
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store.changes import Change, ServedChange, UsageChange

log = logging.getLogger(__name__)
DEFAULT_WORKERS = 8  # For work that waits for a network.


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
    served_models: tuple[ServedModel, ...] = ()  # Those that answered before this start or resume.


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
        if any(self.reader or system.traits.answers_itself for system in systems.values()):
            load_stemmer()  # Left to the first answer, the import would add to other threads' latencies.
        self.scrub = scrubber_for(settings, spec, systems)
        self.gateway = Gateway(
            settings, spec.gateway_config, on_usage=self._record_usage, stop=stop, ledger=ledger, cache=cache
        )
        self.gateway.expect(assignment.served_models)
        self._served: set[ServedChange] = set()
        # `--workers 0` adds threads for the models, which must not become more load on a memory system.
        self.search_slots = {name: threading.Semaphore(spec.workers or DEFAULT_WORKERS) for name in systems}
        self.excerpted: set[tuple[str, str]] = set()  # Runs and questions whose gold turns are stored.
        self.conversations_kept: set[tuple[str, str]] = set()  # Runs and cases whose history is stored.

    def models(self, run_id: str, system: str, phase: Phase, sdk_scope: str = "") -> Client:
        return self.gateway.client(account_of(run_id, system), phase=phase, sdk_scope=sdk_scope)

    def _record_usage(self, usage: Usage) -> None:
        run_id, _, system = usage.system.partition("/")
        self.sink.put(UsageChange(run_id, replace(usage, system=system)))
        served = ServedChange(
            run_id, ServedModel(usage.phase, usage.model, self.scrub.content(usage.served_model))
        )
        if usage.served_model and served not in self._served:
            self._served.add(served)
            self.sink.put(served)


def account_of(run_id: str, system: str) -> str:
    """Name the account that a system's calls are booked to. A sweep's runs share one gateway."""
    return f"{run_id}/{system}"


def report_error(resources: RunResources, error: Exception, what: str) -> str:
    """Log an error, with its traceback unless it is ours, and return a short message without keys."""
    message = resources.scrub(describe(error))[:2000]
    if not isinstance(error, MembenchError):
        log.warning("%s: %s", what, message, exc_info=error)
    else:  # A traceback from a system's own process comes as a note.
        notes = map(resources.scrub, getattr(error, "__notes__", ()))
        log.warning("%s: %s", what, "\n".join([message, *notes]))
    return message
