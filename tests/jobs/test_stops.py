"""No stop of any kind takes a job past its cap, by the stand-in's own count of what it served."""

import os
import random
import re
import signal
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from membench.reports.render.brief import brief_of
from membench.store.jobs import charged_usd, list_jobs, request_cancel
from membench.store.runs import list_runs
from tests.support.cli import membench_here
from tests.support.drafts import write_logs, writing_reply
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.model_server import Raw, completion, plausible_reply
from tests.support.processes import background, background_job, is_gone, kill_tree, wait_until

pytestmark = pytest.mark.slow
PER_TOKEN = 1e-4
WAYS = ["cancel", "Ctrl-C", "Ctrl-C twice", "kill the command", "kill the worker", "kill both"]
CHATTY = """
class Chatty:
    def open(self, context):
        self.models = context.models

    def load_sessions(self, sessions):
        for number in range(500):
            self.models.chat("gpt-4o-mini", f"Note {number}", parse=str, max_tokens=50)

    def search(self, query):
        return []
"""
# Each kind's command, and a cap that its work would pass but that outlasts every stop.
COMMANDS = {
    "run": (
        f"run --benchmark demo --adapter bm25 --adapter oracle --adapter recent --answer-model {MODEL}",
        9.0,
    ),
    "draft": (f"draft --logs logs.jsonl --output draft.jsonl --questions 100 --model {MODEL}", 4.0),
    "report card": (f"report-card --limit 200 --judge-model {MODEL}", 25.0),
    "audit": ("audit --adapter chatty.py:Chatty --check isolation --users 2", 0.2),
    "doctor": ("doctor --adapter chatty.py:Chatty", 0.2),
}


class Billing:
    """Bills each call on arrival at its whole reply limit, and holds replies back from a chosen call on.

    Each reply carries its call's number, so that the saved ones can be traced to their prompts.
    """

    def __init__(self, reply=plausible_reply):
        self.usd, self.prompts, self.hold_from, self._reply = 0.0, [], None, reply
        self.reached, self.released, self._lock = threading.Event(), threading.Event(), threading.Lock()

    def hold_after(self, calls):
        self.reached, self.released = threading.Event(), threading.Event()
        self.hold_from = len(self.prompts) + calls

    def __call__(self, call):
        with self._lock:
            self.usd += call.body["max_tokens"] * PER_TOKEN
            number = len(self.prompts)
            self.prompts.append(call.prompt)
        if self.hold_from is not None and number >= self.hold_from:
            self.reached.set()
            self.released.wait(120)
            time.sleep(0.2)  # Instant replies could use up the cap while a stop is on its way.
        body = completion(call, f"<think>call {number}</think>{self._reply(call)}")
        body["usage"] = {"prompt_tokens": len(call.prompt) // 4, "completion_tokens": call.body["max_tokens"]}
        return Raw(body=body)

    def saved_prompts(self, home):
        if not (home / "cache.db").exists():
            return set()
        replies = str(execute(home / "cache.db", "SELECT value FROM replies"))
        return {self.prompts[int(number)] for number in re.findall(r"<think>call (\d+)<", replies)}


def execute(path, statement):
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        return connection.execute(statement).fetchall()


def fail_writes(home, failing):
    for name, writes in (("membench.db", "UPDATE ON job"), ("cache.db", "INSERT ON replies")):
        trigger = f"CREATE TRIGGER broken BEFORE {writes} BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
        if (home / name).exists():
            execute(home / name, trigger if failing else "DROP TRIGGER IF EXISTS broken")


def stop(way, process, billing, home):
    if way == "cancel":
        request_cancel(database(), list_jobs(database())[0].id)
    elif way == "kill the command":
        process.kill()
    elif way == "kill the worker":
        psutil.Process(process.pid).children()[0].kill()
    elif way == "kill both":
        kill_tree(process.pid)
    elif way == "write failure":
        fail_writes(home, True)
        billing.hold_from = None
        billing.released.set()
    else:
        for _ in range(2 if way == "Ctrl-C twice" else 1):
            os.kill(process.pid, signal.SIGINT)


@pytest.mark.skipif(os.name == "nt", reason="It sends POSIX signals.")
@pytest.mark.parametrize("seed", range(int(os.environ.get("MEMBENCH_TEST_STOP_SEEDS", "1"))))
@pytest.mark.parametrize("kind", COMMANDS)
def test_no_stop_takes_a_job_past_its_cap_or_pays_twice_for_a_saved_reply(model_server, home, kind, seed):
    chance = random.Random(f"{kind} {seed}")
    write_logs(people=6)
    Path("chatty.py").write_text(CHATTY, encoding="utf-8")
    model_server.reply = billing = Billing(writing_reply if kind == "draft" else plausible_reply)
    command, cap = COMMANDS[kind]
    arguments = [*command.split(), "--budget", cap, "--price", f"{MODEL}=0,{PER_TOKEN * 1e6}", "-q"]
    saved, asked = set(), 0

    def assert_within_cap_and_nothing_bought_twice():
        jobs = list_jobs(database())
        assert sum(job.spent_usd for job in jobs) - 1e-9 <= billing.usd
        assert billing.usd <= charged_usd(database(), [job.id for job in jobs]) + 1e-9
        assert all(job.spent_usd + job.unsettled_usd <= cap + 1e-9 for job in jobs)
        assert not saved & set(billing.prompts[asked:])
        return jobs[0]

    # Last, since a job whose writes fail may spend all that is left before it notices.
    for way in [*chance.sample(WAYS, len(WAYS)), "write failure"]:
        billing.hold_after(chance.randint(1, 6))
        with background_job(*arguments) as process:
            wait_until(lambda: billing.reached.is_set() or process.poll() is not None)
            assert billing.reached.is_set(), process.stdout.read()
            workers = psutil.Process(process.pid).children(recursive=True)
            stop(way, process, billing, home)
            if chance.random() < 0.5:
                billing.released.set()
            output = process.stdout.read()
            process.wait()
            wait_until(lambda workers=workers: all(is_gone(worker.pid) for worker in workers))
        billing.released.set()
        fail_writes(home, False)
        job = assert_within_cap_and_nothing_bought_twice()
        assert (job.kind, job.state in ("cancelled", "interrupted", "failed", "paused")) == (kind, True), way
        assert process.returncode not in (0, 2) and "Traceback" not in output, output
        saved, asked = billing.saved_prompts(home), len(billing.prompts)
        if kind == "run":
            arguments = ["resume", job.id]

    billing.hold_from = None
    membench_here(*arguments, expect=1)
    job = assert_within_cap_and_nothing_bought_twice()
    assert (job.state, job.stop_reason.count(f"budget of ${cap:g} is reached")) == ("paused", 1)
    if kind not in ("audit", "doctor"):  # Those start afresh. The others are one job, under one cap.
        assert saved and len(list_jobs(database())) == 1
        assert billing.usd <= cap + 1e-9
    if kind == "run":
        assert card_of(list_runs(database())[0]).run.unsettled_usd == job.unsettled_usd > 0


def test_a_kill_hides_no_call_in_flight_when_there_is_no_cap(model_server):
    model_server.reply = billing = Billing()
    billing.hold_after(5)
    arguments = [*COMMANDS["run"][0].split(), "--budget", "none", "--price", f"{MODEL}=0,{PER_TOKEN * 1e6}"]
    with background(*arguments) as process:
        wait_until(billing.reached.is_set)
        kill_tree(process.pid)
    billing.released.set()
    [job] = list_jobs(database())
    assert (job.state, job.cap_usd) == ("interrupted", None)
    assert job.spent_usd < billing.usd <= job.spent_usd + job.unsettled_usd + 1e-9


def test_a_run_that_is_never_stopped_leaves_nothing_unsettled(model_server):
    run = run_here("bm25", "oracle", "no-memory", judge_models=[MODEL], budget=0.002, workers=8)
    assert (run.state, run.job.unsettled_usd) == ("paused", 0)
    assert run.stop_reason.count("The budget") == 1
    assert f"`membench resume {run.id} --budget USD`" in brief_of(card_of(run)).step.text


def test_a_lost_reply_is_unsettled_and_stays_so_without_a_cap(model_server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_BACKOFF", "0.001")
    model_server.fault = lambda call: Raw(body=b'{"choi') if len(model_server.calls) == 1 else None
    fields = {"answer_model": MODEL, "answer_tokens": 50, "prices": {MODEL: (0, 1000)}, "workers": 1}
    run = run_here(limit=2, budget=5, **fields)
    assert run.job.unsettled_usd == pytest.approx(0.05)
    assert resume_here(run, budget="none").job.unsettled_usd == pytest.approx(0.05)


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
