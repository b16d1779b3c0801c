"""Real processes, killed and cancelled."""

import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from membench.store.jobs import request_cancel
from membench.store.runs import get_run, list_runs
from tests.support.cli import membench
from tests.support.engine import MODEL, card_of, database, outcomes, resume_here, run_here
from tests.support.model_server import Raw, is_judging, plausible_reply
from tests.support.processes import background, background_job, is_gone, kill_tree, wait_until

pytestmark = pytest.mark.slow
JUDGED = ("run", "--benchmark", "demo", "--judge-model", MODEL, "--no-cache", "--workers", 4, "-q")


def latest():
    return get_run(database(), "latest")


def kill_after(calls, server, *arguments):
    """Holds the reply to that call back until the process is dead, so the run cannot finish first."""
    target, fault, dead = len(server.calls) + calls, server.fault, threading.Event()

    def hold(call):
        if len(server.calls) >= target:
            dead.wait()
        return fault(call)

    server.fault = hold
    with background_job(*arguments) as process:
        wait_until(lambda: len(server.calls) >= target or process.poll() is not None)
        assert process.poll() is None, process.stdout.read()
        kill_tree(process.pid)
    server.fault = fault
    dead.set()


def test_after_a_kill_a_resume_repeats_only_the_calls_in_flight(model_server):
    kill_after(31, model_server, *JUDGED, "--adapter", "bm25", "--limit", 40)
    run = latest()
    card = card_of(run)
    assert (run.state, card.run.state) == ("interrupted", "interrupted")
    assert 0 < card.system("bm25").counts.pending < 40
    assert resume_here(run).state == "finished"
    times = Counter(call.prompt for call in model_server.chats)
    assert len(times) == 80 + 24  # With the probes of the check.
    assert 1 <= sum(times.values()) - len(times) <= 4


def test_a_run_through_kills_and_faults_ends_like_an_undisturbed_one(model_server, monkeypatch):
    undisturbed = outcomes(run_here("bm25", "oracle", limit=30, judge_models=[MODEL], cache=False))
    chance = random.Random(7)

    def fault(call):
        draw = chance.random()
        if draw < 0.02:
            time.sleep(2.5)
        failure = Raw(chance.choice([429, 500, 502, 503]), {"error": {"message": "Try again"}})
        return failure if draw > 0.8 else None

    def reply(call):
        return "@#!?" if is_judging(call) and chance.random() < 0.1 else plausible_reply(call)

    model_server.fault, model_server.reply = fault, reply
    monkeypatch.setenv("MEMBENCH_TIMEOUT", "2")
    kills = random.Random(11)
    kill_after(
        kills.randint(5, 35), model_server, *JUDGED, "--limit=30", "--adapter=bm25", "--adapter=oracle"
    )
    for _ in range(2):
        kill_after(kills.randint(5, 35), model_server, "resume", "latest", "-q")
    for _ in range(10):
        if all(outcome in ("correct", "wrong") for outcome, *_ in outcomes(resume_here(latest())).values()):
            break
    assert outcomes(latest()) == undisturbed


def test_a_half_ingested_case_starts_again_in_a_fresh_namespace(script, home):
    script.start("hang-load")
    with background("run", "--benchmark", "demo", "--adapter", script.spec(), "--max-cases", 1) as process:
        wait_until(lambda: script.calls("load"))
        kill_tree(process.pid)
    script.end("hang-load")
    assert resume_here(latest()).state == "finished"
    first, second = script.calls("load")
    assert first["namespace"] != second["namespace"]
    assert not list((home / "workspaces").iterdir())


def test_a_half_removed_memory_is_never_searched_again(script, home):
    script.start("fail-search")
    script.start("hang-delete")
    adapter = script.spec(system="Hosted")
    with background("run", "--benchmark", "demo", "--adapter", adapter, "--limit", 1, "--k", 10) as process:
        wait_until(lambda: script.calls("delete") and card_of(latest()).systems[0].counts.error)
        kill_tree(process.pid)
    script.end("fail-search")
    script.end("hang-delete")
    (row,) = card_of(resume_here(latest())).questions
    assert len(row.retrieved) == 10
    assert len(script.calls("load")) == 2
    assert not list((home / "workspaces").iterdir())


@pytest.mark.skipif(os.name == "nt", reason="It sends POSIX signals.")
@pytest.mark.parametrize(
    ("how", "state"),
    [("cancel", "cancelled"), ("SIGINT", "cancelled"), ("SIGTERM", "cancelled"), ("SIGKILL", "interrupted")],
)
def test_stopping_ends_a_hung_system_and_its_children(script, how, state):
    script.start("hang-search")
    with background("run", "--benchmark", "demo", "--adapter", script.spec(), "--max-cases", 1) as process:
        hung = wait_until(lambda: script.calls("search"))[0]
        if how == "cancel":
            request_cancel(database(), latest().id)
        else:
            process.send_signal(getattr(signal, how))
        wait_until(lambda: is_gone(hung["pid"]) and is_gone(hung["child"]), 60)
        output = process.communicate(timeout=60)[0]
    assert "Traceback" not in output
    assert process.returncode == (-signal.SIGKILL if how == "SIGKILL" else 1)
    wait_until(lambda: latest().state != "running")
    assert latest().state == state
    assert {row.outcome for row in card_of(latest()).questions} == {"pending"}


def test_several_runs_share_a_new_database(model_server):
    with ExitStack() as stack:
        started = [stack.enter_context(background(*JUDGED, "--adapter", "bm25")) for _ in range(3)]
        for process in started:
            output = process.communicate()[0]
            assert process.returncode == 0, output
    first, *others = map(outcomes, list_runs(database()))
    assert others == [first, first]


def test_no_key_reaches_the_database_the_log_or_the_screen(model_server, script, home):
    model_server.fault = lambda call: Raw(400, {"error": {"message": f"Bad: {model_server.key}"}})
    script.start("fail-search")
    adapters = ("--adapter", script.spec("api_key=hunter2hunter2"), "--adapter", "bm25")
    done = membench(*JUDGED, *adapters, "--limit", 2, "--save-scorecard", home / "s.json", expect=1)
    log = next((home / "logs").iterdir()).read_text(encoding="utf-8")
    assert "search broke for the key ***" in log
    assert "Bad: ***" in log
    written = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    for content in [*written, done.stdout.encode(), done.stderr.encode()]:
        assert b"hunter2" not in content
        assert model_server.key.encode() not in content
