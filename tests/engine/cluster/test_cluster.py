"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from membench.engine.cluster import worker as cluster_worker
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.models.spending.prices import Prices
from membench.store.jobs import charged_usd, get_job
from tests.models.helpers import error
from tests.support.cheats import cheat, drinkers
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here
from tests.support.fragile import fragile, pids, users
from tests.support.model_server import completion, plausible_reply
from tests.support.processes import background, is_gone, kill_tree, wait_until
from tests.support.races import race_data

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
distributed = pytest.importorskip("distributed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """One scheduler for all tests, with the workers that the last test left alive."""
    folder = tmp_path_factory.mktemp("dask")
    file, log = folder / "scheduler.json", folder / "dask.log"

    def start(*arguments):
        options = {"command": [sys.executable, "-m", "dask"], "stdout": output, "cwd": folder}
        return stack.enter_context(background(*arguments, "--scheduler-file", file, *LOOPBACK, **options))

    with ExitStack() as stack:
        output = stack.enter_context(log.open("ab"))
        start("scheduler", "--port", 0)
        wait_until(lambda: file.exists() and file.read_bytes().strip().endswith(b"}"))
        address = json.loads(file.read_bytes())["address"]
        yield SimpleNamespace(address=address, start=start, log=log, workers=[])


@pytest.fixture
def cluster(dask, model_server):
    """Two workers, in the test's folder and with its settings."""

    def adopt(folder, variables):
        os.chdir(folder)
        os.environ.update(variables)

    dask.workers = [worker for worker in dask.workers if worker.poll() is None]
    dask.workers += [
        dask.start("worker", "--no-nanny", "--nthreads", 2) for _ in range(2 - len(dask.workers))
    ]
    with distributed.Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        client.run(adopt, Path.cwd(), dict(os.environ))
    dask.log.write_bytes(b"")
    return dask


def test_a_killed_worker_duplicates_nothing(cluster, model_server):
    fields = {"judge_models": [MODEL], "cache": False, "workers": 8, "limit": 20, "budget": 5}
    local = run_here("bm25", "oracle", **fields)
    model_server.calls.clear()
    once = threading.Lock()

    def kill_midway(call):
        if len(model_server.calls) > 30 and once.acquire(blocking=False):
            kill_tree(cluster.workers[0].pid)

    model_server.fault = kill_midway
    remote = run_here("bm25", "oracle", scheduler=cluster.address, **fields)
    assert (remote.state, once.locked()) == ("finished", True)
    assert outcomes(remote) == outcomes(local)
    assert all(len(row.verdicts) == 1 for row in card_of(remote).questions)
    assert 80 <= len(model_server.chats) <= 80 + 8
    served = (completion(call, plausible_reply(call))["usage"] for call in model_server.chats)
    billed = sum(Prices().cost(MODEL, used["prompt_tokens"], used["completion_tokens"]) for used in served)
    assert (
        get_job(database(), remote.id).spent_usd - 1e-9
        <= billed
        <= charged_usd(database(), [remote.id]) + 1e-9
    )


def test_a_worker_that_dies_after_its_last_message_holds_nothing_up(cluster):
    def die_after_a_case():
        close = cluster_worker._CoordinatorChannel.close
        cluster_worker._CoordinatorChannel.close = lambda *arguments: (close(*arguments), os._exit(1))

    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.run(die_after_a_case, workers=list(client.nthreads())[:1])
    remote = run_here("bm25", "oracle", scheduler=cluster.address, workers=4)
    assert any(worker.poll() == 1 for worker in cluster.workers)
    assert remote.state == "finished"
    local = run_here("bm25", "oracle")
    assert outcomes(remote) == outcomes(local)
    for kept in ("case_id, data FROM conversation", "case_id, memories FROM listing"):
        there, here = (
            database().rows(f"SELECT {kept} WHERE run_id = ?", [run.id]) for run in (remote, local)
        )
        assert sorted(there) == sorted(here) != []


def test_budget_cancel_resume_and_cache_hold_on_a_cluster(cluster, model_server):
    fields = {"judge_models": [MODEL], "scheduler": cluster.address, "limit": 30}
    capped = run_here(budget=0.002, **fields)
    assert capped.state == "paused"
    assert 0 < get_job(database(), capped.id).spent_usd <= 0.002
    assert resume_here(capped, budget=1).state == "finished"
    assert set(Counter(call.prompt for call in model_server.chats).values()) == {1}
    assert outcomes(run_here(**fields)) == outcomes(capped)
    assert len(model_server.chats) == 60 + 24

    job = JobContext()
    model_server.fault, model_server.latency_s = (lambda call: job.stop.set()), 0.2
    cancelled = run_here(job=job, cache=False, workers=2, **fields)
    assert cancelled.state == "cancelled"
    assert card_of(cancelled).system("bm25").counts.pending
    model_server.latency_s = 0
    assert outcomes(resume_here(cancelled)) == outcomes(capped)


def test_a_system_keeps_a_process_on_each_worker_and_its_crash_is_contained(cluster, model_server):
    model_server.fault = lambda call: error(400, "No temperature.") if "temperature" in call.body else None
    run = run_here(
        fragile(options="on=u5q0"), scheduler=cluster.address, judge_models=[MODEL], workers=1, **users(6)
    )
    card = card_of(run)
    assert [row.id for row in card.questions if row.outcome == "error"] == ["u5q0"]
    assert len(set(pids("load"))) <= len(cluster.workers)
    assert (card.systems[0].process_deaths, card.systems[0].peak_memory_mb > 0) == (1, True)
    assert any("temperature" in warning for warning in run.plan.warnings)
    wait_until(lambda: all(map(is_gone, pids("load"))))
    assert "Traceback" not in cluster.log.read_text(encoding="utf-8")


def test_a_bad_scheduler_address_is_named():
    with pytest.raises(InputError, match="Cannot reach the Dask scheduler"):
        run_here(scheduler="nonsense://127.0.0.1:1")


def test_a_quotation_of_another_case_is_a_leak(cluster, tmp_path):
    """A worker holds one case, and still recognises the text of the others."""
    run = run_here(cheat("WrongUserUnderOwnIds"), scheduler=cluster.address, **drinkers(tmp_path, users=3))
    assert card_of(run).systems[0].leaks == 2


def test_a_cluster_stops_a_race_as_one_machine_does(cluster, tmp_path):
    systems = ("bm25", "bm25:label=twin", "recent")
    fields = race_data(tmp_path / "users.json") | {"margin": 17}
    local, remote = run_here(*systems, **fields), run_here(*systems, scheduler=cluster.address, **fields)
    assert (remote.stop_reason, remote.plan.race) == ("settled", local.plan.race)
    assert remote.plan.race.done > remote.plan.race.had("recent")
    assert outcomes(remote) == outcomes(local)
