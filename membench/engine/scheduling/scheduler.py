"""Overlaps cases, systems and stages under one worker limit."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from membench.errors import Halt

# A piece of work for one thread. It may return its remainder, or steps that can now run side by side.
Step = Callable[[], "Step | list[Step] | None"]
_GRACE_S = 2.0  # How long calls in flight may still finish after a stop.


class Pipeline(Protocol):
    """One system's work on one case."""

    def open(self) -> list[Step]:
        """Prepare, and return the steps that can then run side by side."""

    def close(self, *, completed: bool) -> None: ...


@dataclass(eq=False)
class _OpenPipeline:
    pipeline: Pipeline
    steps: deque[Step] = field(default_factory=deque)
    running: int = 0
    completed: bool = True


@dataclass(eq=False)
class _SystemQueue:
    """One system's waiting and open pipelines."""

    waiting: deque[Callable[[], Pipeline]]
    opens_in_turn: bool
    ready: deque[_OpenPipeline] = field(default_factory=deque)  # Open pipelines that have steps left.
    running: int = 0
    opening: int = 0
    served_at: float = 0.0
    halt: Halt | None = None

    def can_start(self, most_opening: int) -> bool:
        return bool(
            self.ready or (self.waiting and self.opening < (1 if self.opens_in_turn else most_opening))
        )


class Scheduler:
    """Runs pipelines on threads that the systems share equally, so a slow one cannot starve a fast one.

    A system opens another case only when it has no question ready, which bounds the histories in memory.
    Systems named in `in_turn` open one case at a time: sharing the interpreter would make all of them late.
    `extra_workers` gives a changing number of further threads, which open no further cases at once.
    """

    def __init__(
        self,
        systems: Mapping[str, Iterable[Callable[[], Pipeline]]],
        workers: int,
        stop: threading.Event,
        in_turn: Collection[str] = (),
        extra_workers: Callable[[], int] = lambda: 0,
    ) -> None:
        self._queues = {
            name: _SystemQueue(deque(pipelines), name in in_turn) for name, pipelines in systems.items()
        }
        self._base_workers = self._workers = workers
        self._extra_workers = extra_workers
        self._stop = stop
        self._changed = threading.Condition()
        self._crash: BaseException | None = None

    def run(self) -> dict[str, Halt]:
        """Work until done or stopped, and return the halt of each system that met one."""
        threads: list[threading.Thread] = []
        self._resize(threads)
        for thread in threads:  # Those that are added meanwhile too.
            while thread.is_alive() and not self._stop.is_set():
                self._resize(threads)
                thread.join(0.05)
        deadline = time.monotonic() + _GRACE_S
        with self._changed:
            self._changed.notify_all()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._crash is not None:
            raise self._crash
        return {name: queue.halt for name, queue in self._queues.items() if queue.halt}

    def _resize(self, threads: list[threading.Thread]) -> None:
        """Start threads up to the current limit. If the limit falls, the surplus threads wait."""
        workers = self._base_workers + self._extra_workers()
        with self._changed:
            self._workers = workers
            self._changed.notify()
        while len(threads) < workers:
            threads.append(threading.Thread(target=self._work, name="worker", daemon=True))
            threads[-1].start()

    def _work(self) -> None:
        try:
            while work := self._next():
                work()
        except BaseException as error:
            self._crash = self._crash or error
            self._stop.set()

    def _next(self) -> Step | None:
        with self._changed:
            while active := [
                queue for queue in self._queues.values() if queue.ready or queue.waiting or queue.running
            ]:
                share, most_opening = -(-self._workers // len(active)), -(-self._base_workers // len(active))
                if free := [
                    queue for queue in active if queue.running < share and queue.can_start(most_opening)
                ]:
                    self._changed.notify()  # There may be work for another sleeper too.
                    return self._take(min(free, key=lambda queue: (queue.running, queue.served_at)))
                self._changed.wait()
            self._changed.notify_all()
            return None

    def _take(self, queue: _SystemQueue) -> Step:
        queue.running += 1
        queue.served_at = time.monotonic()
        if queue.ready:
            opened = queue.ready.popleft()
            step = opened.steps.popleft()
            if opened.steps:
                queue.ready.append(opened)
        else:
            opened = _OpenPipeline(queue.waiting.popleft()())
            queue.opening += 1
            step = partial(self._open, queue, opened)
        opened.running += 1
        return partial(self._perform, queue, opened, step)

    def _open(self, queue: _SystemQueue, opened: _OpenPipeline) -> None:
        steps = opened.pipeline.open()
        with self._changed:
            queue.opening -= 1
            self._enqueue(queue, opened, steps)

    def _enqueue(self, queue: _SystemQueue, opened: _OpenPipeline, steps: list[Step]) -> None:
        if steps and not opened.steps:
            queue.ready.append(opened)
        opened.steps.extend(steps)

    def _defer(self, queue: _SystemQueue, opened: _OpenPipeline, rest: Step) -> bool:
        """Near a system's end, queue a step's remainder, so that its last questions start first."""
        with self._changed:
            near_end = (
                not queue.waiting and 0 < sum(len(pipeline.steps) for pipeline in queue.ready) < self._workers
            )
            self._enqueue(queue, opened, [rest] if near_end else [])
            return near_end

    def _perform(self, queue: _SystemQueue, opened: _OpenPipeline, step: Step) -> None:
        """Run one step, or skip it if its system has halted, and close its case after the last."""
        try:
            if queue.halt or self._stop.is_set():
                opened.completed = False
            elif isinstance(rest := step(), list):
                with self._changed:
                    self._enqueue(queue, opened, rest)
            elif rest and not self._defer(queue, opened, rest):
                rest()
        except Halt as halt:
            opened.completed = False
            queue.halt = queue.halt or halt
        with self._changed:
            if queue.halt or self._stop.is_set():
                queue.waiting.clear()
            opened.running -= 1
            last = not opened.running and not opened.steps
        if last:
            opened.pipeline.close(completed=opened.completed)
        with self._changed:
            queue.running -= 1
