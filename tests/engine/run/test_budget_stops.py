"""No stop of any kind takes a run past its cap, by the stand-in's own count of what it served."""

import os
import random
import signal
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from membench.store.progress import spent_usd
from membench.store.runs import get_run, list_runs, request_cancel
from membench.store.spending import charged_usd
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.model_server import Raw, completion, plausible_reply
from tests.support.processes import background, is_gone, kill_tree, wait_until

pytestmark = pytest.mark.slow
CAP = 1.0
PER_TOKEN = 1e-4
FAIL_WRITES = "CREATE TRIGGER broken BEFORE INSERT ON usage BEGIN SELECT RAISE(FAIL, 'disk I/O error'); END"


class Billing:
    """Bills each call on arrival at its whole reply limit, and holds replies back from a chosen call on."""

    def __init__(self):
        self.usd, self.calls, self.hold_from = 0.0, 0, None
        self.reached, self.released, self._lock = threading.Event(), threading.Event(), threading.Lock()

    def hold_after(self, calls):
        self.reached, self.released = threading.Event(), threading.Event()
        self.hold_from = self.calls + calls

    def __call__(self, call):
        with self._lock:
            self.usd += call.body["max_tokens"] * PER_TOKEN
            self.calls += 1
            held = self.hold_from is not None and self.calls >= self.hold_from
        if held:
            self.reached.set()
            self.released.wait(120)
        body = completion(call, plausible_reply(call))
        body["usage"] = {"prompt_tokens": len(call.prompt) // 4, "completion_tokens": call.body["max_tokens"]}
        return Raw(body=body)


def execute(statement):
    with closing(sqlite3.connect(database().path, timeout=60)) as connection:
        connection.execute(statement)


def stop(way, process, billing):
    if way == "cancel":
        request_cancel(database(), list_runs(database())[0].id)
    elif way == "kill the command":
        process.kill()
    elif way == "kill the worker":
        psutil.Process(process.pid).children()[0].kill()
    elif way == "kill both":
        kill_tree(process.pid)
    elif way == "write failure":
        execute(FAIL_WRITES)
        billing.released.set()
    else:
        for _ in range(2 if way == "Ctrl-C twice" else 1):
            process.send_signal(signal.SIGINT)


WAYS = ["cancel", "Ctrl-C", "Ctrl-C twice", "kill the command", "kill the worker", "kill both"]


@pytest.mark.skipif(os.name == "nt", reason="It sends POSIX signals.")
@pytest.mark.parametrize("seed", range(int(os.environ.get("MEMBENCH_TEST_STOP_SEEDS", "1"))))
def test_stops_at_random_moments_never_take_a_run_past_its_cap(model_server, seed):
    chance = random.Random(seed)
    billing = Billing()
    arguments = [
        *("run", "--benchmark", "demo", "--adapter", "bm25", "--adapter", "oracle", "--repeats", 3),
        *("--answer-model", MODEL, "--answer-tokens", 50, "--price", f"{MODEL}=0,{PER_TOKEN * 1e6}"),
        *("--judge-model", "judge", "--price", "judge=0,0", "--workers", 8, "--budget", CAP),
    ]
    model_server.reply = lambda call: billing(call) if call.model == MODEL else "YES"
    # Last, since a run whose writes fail may spend all that is left before it notices.
    for way in [*chance.sample(WAYS, len(WAYS)), "write failure"]:
        billing.hold_after(chance.randint(1, 15))
        with background(*arguments, "-q") as process:
            wait_until(lambda: billing.reached.is_set() or process.poll() is not None)
            assert billing.reached.is_set(), process.stdout.read()
            workers = psutil.Process(process.pid).children(recursive=True)
            stop(way, process, billing)
            if chance.random() < 0.5:
                billing.released.set()
            process.communicate()
            wait_until(lambda workers=workers: all(is_gone(worker.pid) for worker in workers))
        billing.released.set()
        run = get_run(database(), "latest")
        assert run.state not in ("running", "finished"), way
        assert spent_usd(database(), run.id) - 1e-9 <= billing.usd <= charged_usd(database(), [run.id]) + 1e-9
        arguments = ["resume", run.id]
    execute("DROP TRIGGER broken")
    billing.hold_from = None
    run = resume_here(run)
    assert (run.state, run.stop_reason.count("budget of $1 is reached")) == ("paused", 1)
    assert 0.8 * CAP < billing.usd <= CAP + 1e-9
    assert card_of(run).run.unsettled_usd == run.unsettled_usd > 0


def test_a_run_that_is_never_stopped_leaves_nothing_unsettled(model_server):
    run = run_here("bm25", "oracle", "no-memory", judge_model=MODEL, budget=0.002, workers=8)
    assert (run.state, run.unsettled_usd) == ("paused", 0)
    assert run.stop_reason.count("The budget") == 1


def test_a_lost_reply_is_unsettled_and_stays_so_without_a_cap(model_server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_BACKOFF", "0.001")
    model_server.fault = lambda call: Raw(body=b'{"choi') if len(model_server.calls) == 1 else None
    fields = {"answer_model": MODEL, "answer_tokens": 50, "prices": {MODEL: (0, 1000)}, "workers": 1}
    run = run_here(limit=2, budget=5, **fields)
    assert run.unsettled_usd == pytest.approx(0.05)
    assert resume_here(run, budget=None).unsettled_usd == pytest.approx(0.05)


def test_the_finished_runs_of_a_sweep_count_against_its_cap(model_server):
    model_server.reply = billing = Billing()
    fields = {"answer_model": MODEL, "answer_tokens": 50, "prices": {MODEL: (0, 100)}, "cache": False}
    run_here(limit=2, sweep_k=[2], budget=5, **fields)
    other, finished = list_runs(database())
    with database().write() as session:
        session.connection().exec_driver_sql("DELETE FROM verdict WHERE run_id = ?", (other.id,))
    served = billing.usd
    assert served == pytest.approx(charged_usd(database(), [finished.id, other.id]))
    assert resume_here(other, budget=served).state == "paused"
    assert billing.usd == served
