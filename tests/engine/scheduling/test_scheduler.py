import threading
import time
from collections import Counter
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from membench.engine.scheduling.scheduler import Scheduler
from membench.errors import Outage


class Job:
    def __init__(self, steps, closed):
        self._steps, self._closed = steps, closed

    def open(self):
        return self._steps

    def close(self, *, completed):
        self._closed.append(completed)


def schedule(lanes, workers, in_turn=()):
    closed = []
    jobs = {name: [partial(Job, steps, closed) for steps in system] for name, system in lanes.items()}
    return Scheduler(jobs, workers, threading.Event(), in_turn).run(), closed


@given(
    st.lists(st.lists(st.integers(0, 5), max_size=4), max_size=4),
    st.integers(1, 6),
    st.sets(st.integers(0, 3)),
)
def test_every_step_and_its_rest_run_once_within_the_worker_limit(sizes, workers, in_turn):
    ran, slots = [], threading.BoundedSemaphore(workers)

    def step(name):
        assert slots.acquire(blocking=False)
        time.sleep(0)
        ran.append(name)
        slots.release()
        return None if name[0] == "rest" else partial(step, ("rest", name))

    lanes = {
        system: [[partial(step, (system, job, n)) for n in range(size)] for job, size in enumerate(jobs)]
        for system, jobs in enumerate(sizes)
    }
    assert schedule(lanes, workers, in_turn) == ({}, [True] * sum(map(len, sizes)))
    assert len(ran) == len(set(ran)) == 2 * sum(map(sum, sizes))


def test_a_stuck_system_does_not_hold_up_a_fast_one():
    fast_done, in_time = threading.Event(), []
    slow = [[lambda: in_time.append(fast_done.wait(30))] * 8]
    schedule({"slow": slow, "fast": [[lambda: None] * 50 + [fast_done.set]]}, 4)
    assert in_time == [True] * 8


def test_a_halt_stops_its_own_system_only_and_open_jobs_are_closed():
    ran = Counter()

    def step(system):
        ran[system] += 1
        if system == "down":
            raise Outage("Down.")

    halts, closed = schedule({system: [[partial(step, system)] * 3] * 2 for system in ("down", "up")}, 1)
    assert (list(halts), ran) == (["down"], {"down": 1, "up": 6})
    assert sorted(closed) == [False, True, True]


def test_extra_workers_run_more_steps_but_open_no_more_cases_at_once():
    together, opening, most_opening = threading.Barrier(6, timeout=60), [], []

    class Case:
        def open(self):
            opening.append(self)
            time.sleep(0.01)
            most_opening.append(len(opening))
            opening.remove(self)
            return [meet]

        def close(self, *, completed):
            assert completed

    def meet():
        together.wait()

    assert Scheduler({"a": [Case] * 12}, 2, threading.Event(), extra_workers=lambda: 4).run() == {}
    assert len(most_opening) == 12
    assert max(most_opening) <= 2
