"""The coordinator gives up on a real Dask worker, on loopback, that has stopped answering."""

import json
import sys

import psutil
import pytest

from membench.engine.cluster import coordinator
from membench.errors import InputError
from tests.support.engine import run_here
from tests.support.processes import background, wait_until

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def silent_cluster(tmp_path):
    """The address of a scheduler, and its only worker, which is frozen."""

    def start(*arguments):
        command = [sys.executable, "-m", "dask"]
        return background(*arguments, "--scheduler-file", file, *LOOPBACK, command=command, stdout=output)

    file = tmp_path / "scheduler.json"
    with (
        (tmp_path / "dask.log").open("ab") as output,
        start("scheduler", "--port", 0),
        start("worker", "--no-nanny") as worker,
    ):
        wait_until(lambda: file.exists() and file.read_bytes().strip().endswith(b"}"))
        address = json.loads(file.read_bytes())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        psutil.Process(worker.pid).suspend()
        yield address, worker


def test_no_wait_for_a_silent_worker_is_without_a_limit(silent_cluster, monkeypatch):
    address, worker = silent_cluster
    with monkeypatch.context() as impatient:
        impatient.setattr(coordinator, "_START_S", 0.1)
        with pytest.raises(InputError, match=r"not ready.*answered in 0\.1 s"):
            run_here(scheduler=address, limit=2)

    wait_for = coordinator._wait_for  # The scheduler loses the worker only once a task is waiting for it.
    monkeypatch.setattr(coordinator, "_wait_for", lambda *given: (worker.kill(), wait_for(*given)))
    with pytest.raises(InputError, match=r"not ready.*Dask dropped it"):
        run_here(scheduler=address, limit=2)

    monkeypatch.setattr(coordinator, "check_cluster", lambda *_: None)  # As if it had left just afterwards.
    monkeypatch.setattr(coordinator, "_NO_WORKERS_S", 0.1)
    run = run_here(scheduler=address, limit=2)
    assert run.state == "paused" and "no workers left" in run.stop_reason
