"""Keeps a process running for one memory system, and works out which call ended it."""

import itertools
import logging
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from membench.adapters.hosting.calls import checked_result
from membench.adapters.hosting.process import Ended, SystemProcess
from membench.adapters.hosting.services import Services, pack_context, pack_settings
from membench.adapters.loading.source import Source
from membench.errors import CallFailed, Cancelled, InputError, ProcessDied, ProcessLost
from membench.records import Hit, ProcessUsage

log = logging.getLogger(__name__)
_STOPPED = "was stopped"  # By the engine, which is no fault of the system.
_alone: ContextVar[bool] = ContextVar("alone", default=False)


@contextmanager
def calling_alone(alone: bool = True) -> Iterator[None]:
    """Make the block's calls with no other in flight, so that a crash can only be theirs."""
    token = _alone.set(alone or _alone.get())
    try:
        yield
    finally:
        _alone.reset(token)


class Host:
    """Starts the system's process when it is first needed, and again after it has ended."""

    def __init__(
        self, source: Source, options: Mapping[str, str], python: str | None, start_timeout_s: float
    ) -> None:
        # What has ended the process since it last answered a question. The engine adds cases' ids.
        self.fatal_in_a_row: set[object] = set()
        self._source, self._options, self._python = source, dict(options), python
        self._start_timeout_s = start_timeout_s
        self._directory = str(Path.cwd())
        self._starting = threading.Lock()
        self._counting = threading.Lock()
        self._queue = _CallQueue()
        self._process: SystemProcess | None = None
        self._description: dict[str, Any] = {}
        self._unreported: list[SystemProcess] = []
        self._reported_cpu_s = 0.0  # Already reported of the first unreported process.
        self._instances = itertools.count()
        self._closed = False

    def describe(self) -> dict[str, Any]:
        """Return the process's description of the adapter's class.

        Raises InputError if it cannot load the class.
        """
        try:
            self._running()
        except ProcessDied as error:
            raise InputError(str(error)) from None
        return self._description

    def instance(self) -> "HostedInstance":
        """Reserve a number for a new instance. Calling its method `create` then constructs it."""
        return HostedInstance(self, self._running(), next(self._instances))

    def request(self, process: SystemProcess, what: str, *call: Any, timeout_s: float) -> Any:
        try:
            with self._queue.take(alone=_alone.get()):
                return process.request("call", *call, timeout_s=timeout_s)
        except Ended as ended:
            if self._closed:
                raise Cancelled("The run was cancelled.") from None
            if ended.calls_in_flight == 1 and ended.cause.startswith("timed out"):
                raise ProcessDied(f"{what} {ended.cause}, so the system's process was ended.") from None
            if ended.calls_in_flight == 1:
                raise ProcessDied(f"The system's process {ended.cause} during {what}.") from None
            message = f"The memory was lost when the system's process {ended.cause}."
            raise ProcessLost(message, suspect=ended.calls_in_flight > 1) from None

    def take_usage(self) -> ProcessUsage:
        """Return the CPU time and the number of crashes since this was last called, and the peak memory."""
        with self._counting:
            cpu_s, peak_bytes, deaths = -self._reported_cpu_s, 0, 0
            processes, self._unreported, self._reported_cpu_s = self._unreported, [], 0.0
            for process in processes:
                if process.cause is None:
                    process.meter.sample()
                    self._unreported, self._reported_cpu_s = [process], process.meter.cpu_s
                else:
                    deaths += process.cause != _STOPPED
                cpu_s, peak_bytes = cpu_s + process.meter.cpu_s, max(peak_bytes, process.meter.peak_bytes)
        return ProcessUsage(max(cpu_s, 0.0), peak_bytes / 1e6, deaths)

    def stop(self) -> None:
        """End the process. A later call starts another."""
        if process := self._process:
            process.end(_STOPPED)

    def close(self) -> None:
        """End the process for good. Calls in flight raise `Cancelled`."""
        self._closed = True
        self.stop()

    def _running(self) -> SystemProcess:
        with self._starting:
            old = self._process
            if old and old.cause is None:
                return old
            if self._closed:
                raise Cancelled("The run was cancelled.")
            if old and old.cause != _STOPPED:
                log.warning("The process of %s %s. Starting another.", self._source.adapter, old.cause)
                if old.ended_idle:
                    self.fatal_in_a_row.add(object())
            return self._start()

    def _start(self) -> SystemProcess:
        try:
            self._process = process = SystemProcess(self._python, self._directory)
        except OSError as error:
            raise ProcessDied(f"Cannot run {self._python or 'Python'}: {error.strerror}.") from None
        weakref.finalize(self, process.abandon)
        level = logging.getLogger("membench").getEffectiveLevel()
        try:
            self._description = process.request(
                "load", vars(self._source), self._options, level, timeout_s=self._start_timeout_s
            )
        except Ended as ended:
            hint = " MEMBENCH_START_TIMEOUT sets the limit." if ended.cause.startswith("timed out") else ""
            under = f" under {self._python}" if self._python else ""
            message = f"Cannot load {self._source.adapter}{under}: its process {ended.cause}.{hint}"
            raise ProcessDied(message) from None
        except BaseException as error:
            process.end(_STOPPED)
            if isinstance(error, InputError | CallFailed):
                raise ProcessDied(str(error)) from None
            raise
        with self._counting:
            self._unreported.append(process)
        if self._closed:
            process.end(_STOPPED)
        return process


class HostedInstance:
    """One adapter instance in a system's process. It is lost when that process ends."""

    def __init__(self, host: Host, process: SystemProcess, number: int) -> None:
        self._host, self._process, self._number = host, process, number

    @property
    def lost(self) -> bool:
        return self._process.cause is not None

    def call(
        self, method: str, arguments: Sequence[Any], most_hits: int | None, what: str, timeout_s: float
    ) -> tuple[Any, float]:
        """Call a method of the instance.

        Return its checked result, and the seconds that it took in the process.
        """
        if method == "open":
            [context] = arguments
            self._process.services[self._number] = Services(context.models, context)
            arguments = [pack_context(context)]
        elif method == "check":
            settings, models = arguments
            self._process.services[self._number] = Services(models)
            arguments = [pack_settings(settings)]
        call = (self._number, method, arguments, most_hits)
        value, seconds = self._host.request(self._process, what, *call, timeout_s=timeout_s)
        if method in ("search", "list_memories"):
            value = checked_result(method, (Hit(**hit) for hit in value), most_hits)
        elif method == "answer":
            value = checked_result(method, value, None)
        return value, float(seconds)

    def release(self) -> None:
        self._process.release(self._number)


class _CallQueue:
    """Lets calls overlap, except one that must be alone, which goes ahead of those still waiting."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._in_flight = 0
        self._lone = 0  # Waiting or in flight.

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        with self._changed:
            self._lone += alone
            self._changed.wait_for(lambda: not (self._in_flight if alone else self._lone))
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._lone -= alone
                self._changed.notify_all()
