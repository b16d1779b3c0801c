import subprocess
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.drafting.review import DraftReview, ReviewDecision
from membench.store.jobs import list_jobs
from tests.support.cli import COMMAND, membench_here, scorecard_of
from tests.support.drafts import write_logs, writing_reply
from tests.support.engine import MODEL


def draft(*arguments):
    return CliRunner().invoke(app, ["draft", "--logs", str(write_logs()), *arguments])


@pytest.mark.slow
def test_logs_become_a_scorecard_with_no_key():
    done = membench_here("draft", "--logs", write_logs(), "--output", "new/mine.jsonl", "--plant", 6)
    assert "12 questions about 2 people" in done.stdout
    card = scorecard_of("--benchmark", "custom", "--data", "new/mine.jsonl", "--adapter", "bm25")
    assert len(card["questions"]) == 12
    assert "The user reviewed 0 of the 12." in card["disclosure"]["dataset"]["notes"][0]


@pytest.mark.slow
def test_the_destination_shows_even_when_quiet_and_a_dry_run_sends_nothing(model_server):
    model_server.reply = writing_reply
    flags = ["--output", "d.jsonl", "--model", MODEL, "--questions", "3", "--price", f"{MODEL}=1,2", "-q"]
    assert f"will be sent to {MODEL} at {model_server.url}" in draft(*flags, "--dry-run").output
    assert not model_server.calls
    assert not Path("d.jsonl").exists()
    assert draft(*flags, "--budget", "0").exit_code == 1
    assert not model_server.chats
    assert "Model-written questions dropped: 0 of 3." in draft(*flags).output


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--output logs.jsonl", "the logs themselves"),
        ("--output mine.json", "is no draft"),
        ("--output d.csv", "ends in .jsonl"),
        ("--output mine.json/d.jsonl", "Cannot write"),
        ("--output d.jsonl --plant 0", "--plant must be from 1"),
        ("--output d.jsonl --questions 1", "--questions needs --model"),
        ("--output d.jsonl --model m --budget nan", "Bad budget"),
        ("--output d.jsonl --model m --budget 1", "m has no known price"),
        ("--output d.jsonl --model m --price m=1", "Cannot read the price"),
        pytest.param("--output d.jsonl --model m", "No endpoint is set", marks=pytest.mark.slow),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(flags, cause):
    Path("mine.json").write_bytes(b"[1]")
    result = draft(*flags.split())
    assert (result.exit_code, cause in result.output) == (2, True), result.output
    assert Path("mine.json").read_bytes() == b"[1]"
    assert not Path("d.jsonl").exists()


@pytest.mark.slow
def test_a_draft_is_replaced_only_while_it_holds_none_of_the_users_work():
    flags = ("--plant", "3", "--output")
    assert [draft(*flags, "d.jsonl").exit_code for _ in range(2)] == [0, 0]
    review = DraftReview(Path("d.jsonl"))
    review.decide(review.questions[0].id, ReviewDecision("edit", "My own question?"))
    header, _, *rest = Path("d.jsonl").read_bytes().splitlines(keepends=True)
    for content in (review.data_set().read_bytes(), b"".join([header, *rest])):
        Path("own.jsonl").write_bytes(content)
        assert "reviewed or edited" in draft(*flags, "own.jsonl").output
        assert Path("own.jsonl").read_bytes() == content


@pytest.mark.slow
def test_another_terminal_sees_and_cancels_a_draft_and_the_same_command_carries_it_on(model_server, db):
    flags = ["--output", "d.jsonl", "--model", MODEL, "--questions", "3", "--workers", "1"]
    held, released = threading.Event(), threading.Event()

    def reply(call):
        if len(model_server.chats) == 3:
            held.set()
            released.wait(60)
        return writing_reply(call)

    model_server.reply = reply
    with subprocess.Popen([*COMMAND, "draft", "--logs", write_logs(), *flags, "-q"]) as first:
        try:
            assert held.wait(60)
            [job] = list_jobs(db)
            assert (job.kind, job.state, job.cap_usd) == ("draft", "running", 10)
            assert "still running" in draft(*flags).output
            assert CliRunner().invoke(app, ["cancel", job.id]).exit_code == 0
            assert first.wait(60) == 1
        finally:
            released.set()
    assert [each.state for each in list_jobs(db)] == ["cancelled"]
    assert "Replies reused: 2." in draft(*flags, "--budget", "none").output
    assert [(each.id, each.state, each.cap_usd) for each in list_jobs(db)] == [(job.id, "finished", None)]
