"""What `membench run` and `membench cleanup` leave on the vendors' servers."""

import subprocess
import threading

import psutil
import pytest

from tests.support.cli import COMMAND, membench, scorecard_of
from tests.support.vendors import STAND_INS

STRANGER = "membench-of-a-colleague"
RUN = [
    "--benchmark",
    "demo",
    "--max-cases",
    "1",
    "--limit",
    "2",
    *(f"--adapter={name}" for name in STAND_INS),
]


@pytest.fixture(autouse=True)
def strangers(vendors):
    for server in vendors.values():
        server.polls_needed = 1
        server.plant(STRANGER)


def left_on(vendors):
    assert all(STRANGER in server.names() for server in vendors.values())
    return {name: len(server.names()) - 1 for name, server in vendors.items()}


def test_a_run_removes_what_it_made(vendors):
    scorecard = scorecard_of(*RUN)
    counts = [system["counts"] for system in scorecard["systems"] if system["adapter"] in STAND_INS]
    assert [each["correct"] + each["wrong"] for each in counts] == [2] * len(STAND_INS)
    assert set(left_on(vendors).values()) == {0}


def test_a_kept_memory_stays(vendors):
    membench("run", *RUN, "--keep", "-q")
    assert set(left_on(vendors).values()) == {1}


def test_cleanup_removes_what_a_killed_run_left(vendors):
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
    with subprocess.Popen([*COMMAND, "run", *RUN, "--workers", "16", "-q"], stdout=subprocess.DEVNULL) as run:
        try:
            assert all_made.wait(120)
        finally:
            processes = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
            for process in processes:
                process.kill()
            psutil.wait_procs(processes, timeout=5)
            killed.set()
    assert set(left_on(vendors).values()) == {1}
    membench("cleanup")
    assert set(left_on(vendors).values()) == {0}
