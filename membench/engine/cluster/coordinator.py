"""Submits a run's tasks to Dask. This process alone holds the database, the budget and the reply cache."""

import pickle
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from membench import __version__
from membench.adapters.loading.options import PYTHON_OPTION
from membench.engine.case.quotes import QuoteLookup
from membench.engine.case.resources import RunAssignment, Sink
from membench.engine.cluster import worker as cluster_worker
from membench.engine.cluster.inbox import Inbox
from membench.engine.scheduling.scheduler import Scheduler, Step
from membench.engine.scheduling.tasks import Loader
from membench.errors import Cancelled, Halt, InputError, Outage, describe
from membench.extras import install_hint
from membench.model_config import EndpointLimit
from membench.models.interface import Ledger, ReplyCache
from membench.models.retries.waiting import raise_if_stopped
from membench.redaction import mask_embedded
from membench.spec import JudgeSpec, RunSpec, SystemSpec

_CONNECT_S = 10
_POLL_S = 0.2
_NO_WORKERS_S = 30
_START_S = 600  # Longer than the five minutes after which Dask drops a silent worker.


def check_cluster(spec: RunSpec, judge: JudgeSpec | None) -> None:
    """Raise `InputError` unless every worker has this membench, the adapters and working keys."""
    with _connected(spec) as client:
        addresses = list(client.nthreads())
        if not addresses:
            raise InputError(
                f"The Dask scheduler {spec.scheduler} has no workers. Start one with `dask worker`."
            )
        for address in addresses:
            arguments = (_portable(spec), judge, __version__)
            try:
                check = client.submit(cluster_worker.check, *arguments, workers=[address], pure=False)
                _wait_for(check, client, threading.Event(), address)
            except Exception as error:
                raise InputError(f"The Dask worker {address} is not ready. {describe(error)}") from None


def run_on_cluster(
    assignment: RunAssignment,
    waves: Iterable[Mapping[str, list[Loader]]],
    workers: int,
    stop: threading.Event,
    sink: Sink,
    ledger: Ledger | None,
    cache: ReplyCache | None,
    quoted: QuoteLookup,
) -> dict[str, Halt]:
    """Run one Dask task for each system and case, and return what halted each stopped system."""
    with _connected(assignment.spec) as client:
        capacity = [limit.concurrency for limit in assignment.spec.limits.values() if limit.concurrency]
        lease = client.submit(bool, key=f"membench-lease-{secrets.token_hex(8)}")
        for wave in waves:
            try:
                _wait_for(lease, client, stop)
            except Halt as halt:
                return dict.fromkeys(wave, halt)
            slots = max(
                1, min(sum(client.nthreads().values()), workers, sum(map(len, wave.values())), *capacity)
            )
            limits = {name: _share(limit, slots) for name, limit in assignment.spec.limits.items()}
            shared = replace(assignment, spec=_portable(assignment.spec).changed(limits=limits))
            cluster = _ClusterResources(
                client, lease.key, shared, workers // slots, stop, sink, ledger, cache, quoted
            )
            pipelines = {
                system: [partial(_RemotePipeline, cluster, load) for load in loaders]
                for system, loaders in wave.items()
            }
            if halts := Scheduler(pipelines, slots, stop).run():
                return halts
        return {}


def _wait_for(future: Any, client: Any, stop: threading.Event, address: str | None = None) -> None:
    """Wait for a short task, which Dask would keep for ever once no worker can take it.

    `address` is the worker that it is bound to, if any. Raises what the task raised, Outage or Cancelled.
    """
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    began = staffed = time.monotonic()
    while not done.wait(_POLL_S):
        raise_if_stopped(stop)
        workers, now = client.nthreads(), time.monotonic()
        staffed = now if workers else staffed
        if address and address not in workers:
            raise Outage("It left the cluster, or was silent for so long that Dask dropped it.")
        if now - staffed > _NO_WORKERS_S:
            raise Outage("The Dask cluster has no workers left.")
        if now - began > _START_S:
            raise Outage(f"No Dask worker answered in {_START_S:g} s.")
    if future.status in ("error", "cancelled"):
        future.result()  # Raises the cause.


@contextmanager
def _connected(spec: RunSpec) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"--scheduler needs Dask. {install_hint('distributed', 'dask')}") from None
    try:
        client = Client(spec.scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        address = mask_embedded(spec.scheduler or "")
        raise InputError(f"Cannot reach the Dask scheduler {address}: {describe(error)}") from None
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=0.5)


def _portable(spec: RunSpec) -> RunSpec:
    return spec.changed(adapters=[*map(_with_absolute_paths, spec.adapters)])


def _with_absolute_paths(entry: SystemSpec) -> SystemSpec:
    """Make an adapter's paths absolute, since workers have working folders of their own."""
    if entry.is_class_file:
        entry = entry.model_copy(update={"adapter": str(Path(entry.adapter).absolute())})
    if (python := entry.options.get(PYTHON_OPTION)) and Path(python).exists():
        options = entry.options | {PYTHON_OPTION: str(Path(python).absolute())}
        entry = entry.model_copy(update={"options": options})
    return entry


def _share(limit: EndpointLimit, slots: int) -> EndpointLimit:
    return EndpointLimit(
        concurrency=limit.concurrency and limit.concurrency // slots,
        requests_per_minute=limit.requests_per_minute and limit.requests_per_minute / slots,
    )


@dataclass(frozen=True)
class _ClusterResources:
    client: Any
    lease: str  # Workers keep the systems' processes while this future exists.
    assignment: RunAssignment
    threads: int  # For each task.
    stop: threading.Event
    sink: Sink
    ledger: Ledger | None
    cache: ReplyCache | None
    quoted: QuoteLookup


@dataclass
class _Attempt:
    """One worker's attempt at a task. Dask replays the task of a worker that dies."""

    id: str
    worker: str
    replies: Any
    reserved: list[float] = field(default_factory=list)
    over: bool = False


class _RemotePipeline:
    """Submits one task, and serves what its attempts ask until it ends."""

    def __init__(self, cluster: _ClusterResources, load: Loader) -> None:
        self._cluster = cluster
        self._load = load
        self._attempt: _Attempt | None = None
        self._idle_polls = 0
        self._budget_lock = threading.Lock()

    def open(self) -> list[Step]:
        from distributed import KilledWorker

        cluster, name = self._cluster, f"membench-{secrets.token_hex(8)}"
        try:
            with closing(Inbox(name, cluster.client)) as requests:
                needs = (cluster.ledger is not None, cluster.cache is not None)
                # Dask would replace an argument that equals a future's key with the future's value.
                arguments = (name, cluster.lease.encode(), cluster.assignment, cluster.threads, *needs)
                future = cluster.client.submit(cluster_worker.work, *arguments, key=name)
                halt = self._serve(requests, future)
                future.release()
        except (KilledWorker, OSError, CancelledError) as error:
            raise Outage(f"The Dask cluster lost a case: {describe(error)}") from None
        finally:
            self._end_attempt()
        if halt:
            raise halt
        return []

    def close(self, *, completed: bool) -> None:
        """Do nothing, since the worker has already closed the memory."""

    def _serve(self, requests: Inbox, future: Any) -> Halt | None:
        """Answer a task's messages until its last, which is used since a future can be replayed."""
        told_to_stop = False
        while True:
            status = future.status
            if self._cluster.stop.is_set() and not told_to_stop:
                if self._attempt is None or self._attempt.over:
                    future.cancel()
                    raise Cancelled("Cancelled.")
                # Cancelling a future does not stop a task that is running.
                self._attempt.replies.put(pickle.dumps((None, None)))
                told_to_stop = True
            try:
                attempt_id, messages = requests.get(_POLL_S)
            except TimeoutError:
                if status in ("error", "cancelled"):
                    future.result()  # Raises the cause.
                if status == "finished":
                    raise Outage("The Dask cluster lost a case's last messages.") from None
                self._check_worker()
                continue
            for call, operation, arguments in messages:
                if operation != "end":
                    self._handle(attempt_id, call, operation, arguments)
                elif arguments and self._attempt and self._attempt.id == attempt_id:
                    halt: Halt | None = arguments[0]
                    return halt

    def _check_worker(self) -> None:
        workers = self._cluster.client.nthreads()
        if self._attempt and self._attempt.worker not in workers:
            self._end_attempt()
        self._idle_polls = 0 if workers else self._idle_polls + 1
        if self._idle_polls * _POLL_S > _NO_WORKERS_S:
            raise Outage("The Dask cluster has no workers left.")

    def _handle(self, attempt_id: str, call: int | None, operation: str, arguments: tuple[Any, ...]) -> None:
        from distributed import Queue

        cluster = self._cluster
        if operation == "begin":
            replayed = self._attempt is not None
            self._end_attempt()
            self._attempt = _Attempt(attempt_id, arguments[0], Queue(attempt_id, client=cluster.client))
            cluster.sink.flush()
            self._reply(self._attempt, call, partial(self._load, refresh=replayed))
            return
        attempt = self._attempt
        if attempt is None or attempt.id != attempt_id:
            return  # A worker that was given up for dead.
        if operation == "reserve":  # It may wait for a settlement that is still to be read from the queue.
            reserve = partial(self._reserve, attempt, *arguments)
            threading.Thread(target=self._reply, args=(attempt, call, reserve), daemon=True).start()
            return
        methods: dict[str, Callable[..., Any]] = {"put": cluster.sink.put, "flush": cluster.sink.flush}
        methods["quoted"] = cluster.quoted
        if cluster.cache:
            methods |= {"get": cluster.cache.get, "remember": cluster.cache.put}
        method = self._settle if operation == "settle" else methods[operation]
        if call is None:
            method(*arguments)
        else:
            self._reply(attempt, call, partial(method, *arguments))

    def _reply(self, attempt: _Attempt, call: int | None, answer: Callable[[], Any]) -> None:
        try:
            value = answer()
        except Halt as halt:
            value = halt
        attempt.replies.put(pickle.dumps((call, value)))

    def _reserve(self, attempt: _Attempt, usd: float) -> None:
        assert self._cluster.ledger
        self._cluster.ledger.reserve(usd)
        with self._budget_lock:
            if attempt.over:
                self._cluster.ledger.settle(usd, 0.0)
                raise Cancelled("This worker was given up, so it may send no more calls.")
            attempt.reserved.append(usd)

    def _settle(self, reserved_usd: float, spent_usd: float) -> None:
        assert self._cluster.ledger and self._attempt
        with self._budget_lock:
            if reserved_usd in self._attempt.reserved:
                self._attempt.reserved.remove(reserved_usd)
                self._cluster.ledger.settle(reserved_usd, spent_usd)

    def _end_attempt(self) -> None:
        """Give up the current attempt, and charge its calls in flight at their worst case."""
        with self._budget_lock:
            if attempt := self._attempt:
                attempt.over = True
                while self._cluster.ledger and attempt.reserved:
                    usd = attempt.reserved.pop()
                    self._cluster.ledger.settle(usd, usd)
