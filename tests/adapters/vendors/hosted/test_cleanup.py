"""What `membench run` and `membench cleanup` leave on the vendors' servers."""

import subprocess
import threading

import psutil
import pytest

from membench.engine.run.cleanup import clean_up
from membench.jobs.context import JobContext
from membench.settings import load_settings
from tests.support.cli import COMMAND
from tests.support.engine import card_of, run_here
from tests.support.vendors import STAND_INS

pytestmark = pytest.mark.slow
STRANGER = "membench-of-a-colleague"
SLICE = {"max_cases": 1, "limit": 2}


@pytest.fixture(autouse=True)
def strangers(vendors):
    for server in vendors.values():
        server.polls_needed = 1
        server.plant(STRANGER)


def left_on(vendors):
    assert all(STRANGER in server.names() for server in vendors.values())
    return {name: len(server.names()) - 1 for name, server in vendors.items()}


def cleaned(*, kept=False):
    return clean_up(JobContext(), load_settings(), None, kept, ())


def test_a_run_removes_what_it_made(vendors):
    card = card_of(run_here(*STAND_INS, **SLICE))
    counts = [system.counts for system in card.systems if system.adapter in STAND_INS]
    assert [each.correct + each.wrong for each in counts] == [2] * len(STAND_INS)
    assert set(left_on(vendors).values()) == {0}


def test_a_kept_memory_stays_until_it_is_asked_for(vendors):
    run_here(*STAND_INS, **SLICE, keep=True)
    assert cleaned() == (0, [])
    assert set(left_on(vendors).values()) == {1}
    assert cleaned(kept=True) == (len(STAND_INS), [])
    assert set(left_on(vendors).values()) == {0}


def test_cleanup_removes_what_a_killed_run_left(vendors):
    """Two vendors do, since `test_hosted` crashes each of them after every call."""
    vendors = {name: vendors[name] for name in ("letta", "zep")}
    arguments = ["--benchmark=demo", "--max-cases=1", "--workers=16", *(f"--adapter={n}" for n in vendors)]
    all_made, killed = threading.Event(), threading.Event()

    def stall(server):
        def fault(request):
            if len(server.names()) > 1:
                if 0 not in left_on(vendors).values():
                    all_made.set()
                killed.wait(120)

        return fault

    for server in vendors.values():
        server.after = stall(server)
    with subprocess.Popen([*COMMAND, "run", *arguments, "-q"], stdout=subprocess.DEVNULL) as run:
        try:
            assert all_made.wait(120)
        finally:
            processes = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
            for process in processes:
                process.kill()
            psutil.wait_procs(processes, timeout=5)
            killed.set()
    assert set(left_on(vendors).values()) == {1}
    assert cleaned() == (2, [])
    assert set(left_on(vendors).values()) == {0}
