"""Runs the case pipeline on a Dask worker, reaching the store, budget and cache by message."""

import itertools
import pickle
import queue
import secrets
import threading
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from membench import __version__
from membench.engine.case.pipeline import CasePipeline
from membench.engine.case.resources import RunAssignment, RunResources
from membench.engine.cluster.inbox import Inbox
from membench.engine.cluster.shared_systems import shared_systems
from membench.engine.planning.plan import check_access, resolve_systems
from membench.engine.scheduling.scheduler import Scheduler
from membench.errors import Cancelled, Halt, InputError, describe
from membench.redaction import Scrubber
from membench.settings import load_settings, silence_telemetry
from membench.spec import JudgeSpec, RunSpec
from membench.store.changes import Change, WarningsChange
from membench.store.journal import Replayable

_POLL_S = 0.2
_COORDINATOR_GONE_S = 60


def check(spec: RunSpec, judge: JudgeSpec | None, version: str) -> None:
    if version != __version__:
        raise InputError(f"It has membench {__version__}, and the coordinator has {version}.")
    silence_telemetry()
    settings = load_settings()
    systems = resolve_systems(spec.adapters, settings)
    with ExitStack() as stack:
        for system in systems.values():
            stack.enter_context(closing(system))
        check_access(spec, judge, systems, settings)


def work(
    name: str, lease: bytes, assignment: RunAssignment, threads: int, budgeted: bool, cached: bool
) -> None:
    """Run one task with the keys of this worker's environment. The last message carries its halt, if any."""
    from distributed import get_client, get_worker

    silence_telemetry()
    settings = load_settings()
    channel = _CoordinatorChannel(name, get_client(), get_worker())
    outcome: tuple[Halt | None, ...] = ()  # Stays empty after an exception, which Dask reports.
    stack = ExitStack()
    try:
        # Asked for on each attempt, so that a replay repeats nothing that was stored.
        task, case = channel.ask("begin", get_worker().address)
        systems = shared_systems(lease.decode(), assignment.spec, settings, get_client())
        resources = RunResources(
            assignment,
            stack.enter_context(systems) if task.needs_history else {},
            settings,
            sink=channel,
            stop=channel.stop,
            ledger=_RemoteLedger(channel) if budgeted else None,
            cache=_RemoteCache(channel) if cached else None,
            quoted=partial(channel.ask, "quoted"),
        )
        with resources.gateway:
            halts = Scheduler(
                {task.system: [partial(CasePipeline, resources, lambda: (task, case))]}, threads, channel.stop
            ).run()
        if adaptations := resources.gateway.adaptations():
            for run_id in {item.key.run_id for item in task.items}:
                channel.put(WarningsChange(run_id, adaptations))
        halt = halts.get(task.system)
        outcome = (halt and type(halt)(Scrubber(settings.secrets())(describe(halt))),)
    finally:
        stack.close()
        channel.close(*outcome)


class _CoordinatorChannel:
    """Messages to and from the coordinator, over two Dask queues. It is also the pipeline's sink."""

    def __init__(self, name: str, client: Any, worker: Any) -> None:
        from distributed import Queue

        self.stop = threading.Event()
        self._key = name
        self._worker = worker
        self._attempt = f"{name}-{secrets.token_hex(4)}"
        self._requests = Queue(name, client=client)
        self._replies = Inbox(self._attempt, client)
        self._outbox: queue.SimpleQueue[tuple[int | None, str, tuple[Any, ...]]] = queue.SimpleQueue()
        self._calls = itertools.count()
        self._awaited: dict[int, Future[Any]] = {}
        self._closed = threading.Event()
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()
        threading.Thread(target=self._receive, daemon=True).start()

    def put(self, change: Change) -> None:
        """Send a change. A result is waited for, so that a worker's death cannot lose it."""
        send = self.ask if isinstance(change, Replayable) else self.tell
        send("put", change)

    def flush(self) -> None:
        self.ask("flush")

    def tell(self, operation: str, *arguments: Any) -> None:
        self._outbox.put((None, operation, arguments))

    def ask(self, operation: str, *arguments: Any) -> Any:
        call = next(self._calls)
        reply = self._awaited[call] = Future()
        self._outbox.put((call, operation, arguments))
        while not self._closed.is_set():
            with suppress(TimeoutError):
                value = reply.result(_POLL_S)
                if isinstance(value, Halt):
                    raise value
                return value
        raise Cancelled("The coordinator is gone.")

    def close(self, *outcome: Halt | None) -> None:
        self.tell("end", *outcome)
        self._sender.join(_COORDINATOR_GONE_S)
        self._closed.set()

    def _send(self) -> None:
        while True:
            messages = [self._outbox.get()]
            messages += [self._outbox.get() for _ in range(self._outbox.qsize())]
            self._requests.put(pickle.dumps((self._attempt, messages)))
            if any(operation == "end" for _, operation, _ in messages):
                return

    def _receive(self) -> None:
        try:
            while not self._closed.is_set() and not self._abandoned():
                with suppress(TimeoutError):
                    call, value = self._replies.get(_POLL_S)
                    if call is None:
                        self.stop.set()
                    else:
                        self._awaited.pop(call).set_result(value)
            self._replies.close()
        finally:
            self.stop.set()
            self._closed.set()

    def _abandoned(self) -> bool:
        """Whether Dask has released this task, as it does when the coordinator dies."""
        task = self._worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"


class _RemoteLedger:
    def __init__(self, channel: _CoordinatorChannel) -> None:
        self._channel = channel

    def reserve(self, usd: float) -> None:
        self._channel.ask("reserve", usd)

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        self._channel.tell("settle", reserved_usd, spent_usd)


class _RemoteCache:
    def __init__(self, channel: _CoordinatorChannel) -> None:
        self._channel = channel

    def get(self, key: str) -> str | None:
        value: str | None = self._channel.ask("get", key)
        return value

    def put(self, key: str, value: str) -> None:
        self._channel.tell("remember", key, value)
