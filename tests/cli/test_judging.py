import json
from pathlib import Path

import pytest

from membench.reports.scorecard import build_scorecard
from tests.support.engine import MODEL
from tests.support.judging import coin_flips, demo_answers, field, write_lines
from tests.support.runs import store_run
from tests.support.scorecards import command


@pytest.mark.slow
def test_without_a_judge_score_gives_the_metrics_that_need_none(model_server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_JUDGE_MODEL", MODEL)
    answers = write_lines("theirs.jsonl", demo_answers(6))
    assert "Token F1" in command(
        "score", "--benchmark", "demo", "--answers", answers, "--save-scorecard", "s.json"
    )
    (system,) = json.loads(Path("s.json").read_text(encoding="utf-8"))["systems"]
    assert (system["metrics"]["f1"]["value"], "accuracy" in system["metrics"], model_server.calls) == (
        0.5,
        False,
        [],
    )
    command("verify", "s.json")


@pytest.mark.parametrize("reply", [lambda call: "YES", coin_flips()], ids=["always yes", "coin"])
def test_a_judge_that_ignores_the_answer_fails_its_report_card(model_server, reply):
    model_server.reply = reply
    printed = command("report-card", "--judge-model", MODEL, "--limit", 12, expect=1)
    assert all(text in printed for text in ("The judge fails", "product-generated", "95% interval", "padded"))


def test_a_judge_passes_on_the_users_own_probes(model_server):
    model_server.reply = lambda call: (
        "YES" if field(call, "Gold answer") == field(call, "Prediction") else "NO"
    )
    rows = [
        {"question": "Which?", "gold": "0", "prediction": str(n % 2), "correct": n % 2 == 0}
        for n in range(20)
    ]
    assert "The judge passes" in command(
        "report-card", "--judge-model", MODEL, "--probes", write_lines("p.jsonl", rows)
    )


def test_review_hides_system_and_verdict_and_goes_on_where_it_stopped(db):
    store_run(db, {"alpha": 1, "beta": 1})
    printed = command("review", "latest", "--limit", 4, typed="y\nwhat\nn\ns\n")
    asking, result = printed.split("Pass 1:")
    assert not any(word in asking.lower() for word in ("alpha", "beta", "correct", "verdict"))
    assert "agrees with 50.0% of 2 blind labels" in result
    assert "agrees with 75.0% of 4 blind labels" in command("review", "latest", "--limit", 4, typed="y\ny\n")


def test_an_override_is_set_and_cleared(db):
    run = store_run(db, {"a": 0})
    command("override", "latest", "q3", "correct", "--note", "A synonym.")
    assert build_scorecard(db, run).disclosure.overrides == 1
    command("override", "latest", "q3", "clear")
    assert build_scorecard(db, run).disclosure.overrides == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rejudge", "latest"], "Name the judge with --judge-model"),
        (
            ["rejudge", "latest", "--judge-model", MODEL, "--judge-prompt", "missing.txt"],
            "no file at missing.txt",
        ),
        (["rejudge", "latest", "--judge-model", MODEL, "--save-scorecard", "."], "Cannot write"),
        (["score", "--benchmark", "demo", "--answers", "a.jsonl", "--double-check"], "Name the judge"),
        (["report-card", "--judge-model", MODEL], "OPENAI_API_KEY"),
        (["report-card", "--probes", "p.jsonl", "--benchmark", "demo"], "brings its own questions"),
        (["import-verdicts", "latest", "missing.jsonl"], "--system alpha --system beta"),
        (["override", "latest", "q0", "wrong"], "--system: alpha, beta"),
        (["override", "latest", "q99", "wrong", "--system", "beta"], "no question 'q99'"),
        (["override", "latest", "q0", "clear", "--system", "beta"], "has no override"),
    ],
)
def test_bad_input_exits_2(db, arguments, cause):
    store_run(db, questions=2)
    assert cause in command(*arguments, expect=2)
