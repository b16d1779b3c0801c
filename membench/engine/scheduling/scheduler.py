"""Overlaps cases, systems and stages under one worker limit."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from membench.errors import Halt

Step = Callable[[], "Step | None"]  # It may return the rest of its work.
_GRACE_S = 2.0  # How long calls in flight may still finish after a stop.


class Job(Protocol):
    def open(self) -> list[Step]:
        """Prepare, and return the steps that can then run side by side."""

    def close(self, *, completed: bool) -> None: ...


@dataclass(eq=False)
class _OpenJob:
    job: Job
    steps: deque[Step] = field(default_factory=deque)
    running: int = 0
    completed: bool = True


@dataclass(eq=False)
class _Lane:
    """One system's jobs."""

    waiting: deque[Callable[[], Job]]
    opens_in_turn: bool
    ready: deque[_OpenJob] = field(default_factory=deque)  # Open jobs that have steps left.
    running: int = 0
    opening: bool = False
    served_at: float = 0.0
    halt: Halt | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.ready or (self.waiting and not self.opening))


class Scheduler:
    """Each unfinished lane has an equal share of the workers, so a slow system cannot starve a fast one.

    A lane opens another case only when it has no question ready, which bounds the histories in memory.
    Lanes named in `in_turn` open one case at a time: sharing the interpreter would make all of them late.
    """

    def __init__(
        self,
        lanes: Mapping[str, Iterable[Callable[[], Job]]],
        workers: int,
        stop: threading.Event,
        in_turn: Collection[str] = (),
    ) -> None:
        self._lanes = {name: _Lane(deque(jobs), name in in_turn) for name, jobs in lanes.items()}
        self._workers = workers
        self._stop = stop
        self._changed = threading.Condition()
        self._crash: BaseException | None = None

    def run(self) -> dict[str, Halt]:
        """Work until done or stopped, and return the halt of each lane that met one."""
        threads = [
            threading.Thread(target=self._work, name="worker", daemon=True) for _ in range(self._workers)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive() and not self._stop.is_set():
                thread.join(0.05)
        deadline = time.monotonic() + _GRACE_S
        with self._changed:
            self._changed.notify_all()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._crash is not None:
            raise self._crash
        return {name: lane.halt for name, lane in self._lanes.items() if lane.halt}

    def _work(self) -> None:
        try:
            while work := self._next():
                work()
        except BaseException as error:
            self._crash = self._crash or error
            self._stop.set()

    def _next(self) -> Step | None:
        with self._changed:
            while active := [lane for lane in self._lanes.values() if lane.has_work or lane.running]:
                share = -(-self._workers // len(active))
                if free := [lane for lane in active if lane.has_work and lane.running < share]:
                    self._changed.notify()  # There may be work for another sleeper too.
                    return self._take(min(free, key=lambda lane: (lane.running, lane.served_at)))
                self._changed.wait()
            self._changed.notify_all()
            return None

    def _take(self, lane: _Lane) -> Step:
        lane.running += 1
        lane.served_at = time.monotonic()
        if lane.ready:
            opened = lane.ready.popleft()
            step = opened.steps.popleft()
            if opened.steps:
                lane.ready.append(opened)
        else:
            opened = _OpenJob(lane.waiting.popleft()())
            lane.opening = lane.opens_in_turn
            step = partial(self._open, lane, opened)
        opened.running += 1
        return partial(self._perform, lane, opened, step)

    def _open(self, lane: _Lane, opened: _OpenJob) -> None:
        steps = opened.job.open()
        with self._changed:
            lane.opening = False
            self._queue(lane, opened, steps)

    def _queue(self, lane: _Lane, opened: _OpenJob, steps: list[Step]) -> None:
        if steps and not opened.steps:
            lane.ready.append(opened)
        opened.steps.extend(steps)

    def _defer(self, lane: _Lane, opened: _OpenJob, rest: Step) -> bool:
        """At a lane's end, its last questions start first, or they would run alone after all the others."""
        with self._changed:
            near_the_end = not lane.waiting and 0 < sum(len(job.steps) for job in lane.ready) < self._workers
            self._queue(lane, opened, [rest] if near_the_end else [])
            return near_the_end

    def _perform(self, lane: _Lane, opened: _OpenJob, step: Step) -> None:
        """Once a lane is halted its steps are skipped, so that its open jobs still reach `close`."""
        try:
            if lane.halt or self._stop.is_set():
                opened.completed = False
            elif (rest := step()) and not self._defer(lane, opened, rest):
                rest()
        except Halt as halt:
            opened.completed = False
            lane.halt = lane.halt or halt
        with self._changed:
            if lane.halt or self._stop.is_set():
                lane.waiting.clear()
            opened.running -= 1
            last = not opened.running and not opened.steps
        if last:
            opened.job.close(completed=opened.completed)
        with self._changed:
            lane.running -= 1
