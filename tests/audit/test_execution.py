"""An audit's command, estimate, budget, cancellation, clean-up and storage."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.audit.estimate import estimate
from membench.audit.execution import run_audit
from membench.audit.spec import AuditSpec
from membench.audit.users import User
from membench.cli.main import app
from membench.engine.run.cleanup import clean_up
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.settings import load_settings
from membench.store.audits import get_audit
from membench.store.jobs import list_jobs
from tests.support.audits import SMALL, audit_here, hanging, leftovers
from tests.support.cli import membench
from tests.support.engine import database
from tests.support.flawed_stores import store


@pytest.mark.slow
def test_the_command_saves_only_the_checks_asked_for_and_no_key(home):
    leaky = store("EchoesKey") + ":api_key=s3cret-value"
    asked = ["--adapter", "bm25", "--adapter", leaky, "--check", "isolation", "--users", 2]
    asked += ["--budget", "none", "--model-option", "api_key=s3cret-option", "--price", "mine=1,2"]
    done = membench("audit", *asked, "--save-audit", "out/audit.json", expect=1)
    saved = Path("out/audit.json").read_text(encoding="utf-8")
    document = json.loads(saved)
    results = [{name: check["result"] for name, check in s["checks"].items()} for s in document["systems"]]
    assert (document["format"], results) == (1, [{"isolation": "pass"}, {"isolation": "fail"}])
    assert "curve" not in document["systems"][0]["checks"]["isolation"]
    disclosed = [document["settings"][name] for name in ("budget", "prices", "model_options")]
    assert disclosed == ["none", {"mine": [1, 2]}, {"": {"api_key": "***"}}]
    assert "bm25: up to" in done.stderr
    assert "<b>bold</b>" in done.stdout
    assert "\x1b" not in done.stdout
    assert "s3cret" not in saved + done.stdout + done.stderr
    assert not any(b"s3cret" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert "EchoesKey (fails isolation)" in CliRunner().invoke(app, ["audits"]).output
    assert CliRunner().invoke(app, ["audits", "latest"]).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "--adapter", "bm25", "--check", "leaks"], "Choose from isolation"),
        (["audit", "--adapter", "bm25", "--rate", "0"], "--rate: the value should be greater than 0"),
        (["audit", "--adapter", "bm25", "--budget", "nan"], "budget"),
        (["audit", "--adapter", "bm25", "--save-audit", "."], "Cannot write"),
        (["audits", "latest"], "There is no audit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, message in result.output) == (2, True), result.output


@pytest.mark.slow
def test_the_estimate_counts_what_a_sound_system_is_sent(monkeypatch):
    turns, searches = [], []
    load, recall = User.load, User.timed_recall
    monkeypatch.setattr(User, "load", lambda user, sessions: (turns.extend(sessions), load(user, sessions)))
    monkeypatch.setattr(User, "timed_recall", lambda *given: (searches.append(1), recall(*given))[1])
    [expected] = estimate(
        JobContext(), load_settings(), AuditSpec(adapters=[store("Sound")], **SMALL)
    ).systems
    assert (turns, expected.cost_usd) == ([], None)
    audit_here(store("Sound"))
    assert expected.turns == sum(len(session["turns"]) for session in turns)
    assert expected.searches == pytest.approx(len(searches), rel=0.1)


def test_the_budget_stops_a_paying_system_but_not_a_free_one(model_server, home):
    audit = audit_here(store("Pays"), "bm25", checks=["isolation"], budget=0.0)
    paying, free = (system.checks["isolation"] for system in audit.systems)
    assert (audit.state, paying.result, free.result) == ("stopped", "not_verified", "pass")
    assert "budget" in paying.detail
    assert (model_server.calls, leftovers(home)) == ([], [])


def test_a_budget_that_cannot_be_kept_is_refused_before_any_call(model_server):
    with pytest.raises(InputError, match="--price"):
        audit_here("dense:embeddings=endpoint,embedding_model=unpriced", budget=1)
    assert (model_server.calls, list_jobs(database())) == ([], [])


def test_the_estimate_and_its_excess_over_the_cap_come_before_the_start(model_server):
    events = []
    spec = AuditSpec(adapters=["dense:embeddings=endpoint"], checks=["neighbours"], budget=0)
    run_audit(JobContext(lambda *event: events.append(event)), load_settings(), spec)
    before = dict(events[: [kind for kind, _ in events].index("started")])
    assert "model calls, at" in before["note"]
    assert "above the budget of $0" in before["warning"]


def test_an_audit_that_dies_as_it_starts_is_stored_as_interrupted():
    def die(kind, _):
        if kind == "started":
            raise SystemExit

    with pytest.raises(SystemExit):
        run_audit(JobContext(die), load_settings(), AuditSpec(adapters=["bm25"]))
    result = CliRunner().invoke(app, ["audits", "latest"])
    assert (result.exit_code, "is interrupted" in result.output) == (1, True), result.output


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["flag", "Ctrl-C", "worker killed", "both killed"])
def test_a_stopped_audit_removes_its_own_users_and_no_others(stop, home):
    Path("remote-customer").touch()
    with hanging("audit") as (command, worker):
        if stop == "flag":
            CliRunner().invoke(app, ["cancel", get_audit(database(), "latest").id])
        elif stop == "Ctrl-C":
            command.send_signal(signal.SIGINT)
        else:
            if stop == "both killed":
                command.send_signal(signal.SIGSTOP)
            os.kill(worker, signal.SIGKILL)
            if stop == "both killed":
                command.kill()
        assert b"Traceback" not in command.communicate(timeout=120)[1]
    while (state := get_audit(database(), "latest").document["state"]) == "running":
        time.sleep(0.05)
    if stop == "both killed":
        assert clean_up(JobContext(), load_settings(), None, False, []) == (1, [])
    else:
        assert command.returncode == 1
    assert state == ("interrupted" if "killed" in stop else "cancelled")
    assert ([path.name for path in Path().glob("remote-*")], leftovers(home)) == (["remote-customer"], [])
