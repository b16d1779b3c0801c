import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from membench.cli.main import app
from membench.command_line import command_for
from membench.spec import RunSpec
from tests.support.cli import membench, membench_here
from tests.support.engine import MODEL, run_here
from tests.support.model_server import is_judging, plausible_reply

pytestmark = pytest.mark.slow
DEMO = ("run", "--benchmark", "demo", "--adapter", "bm25")


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def spec_of(monkeypatch):
    """The spec that a command would start."""

    def parse(*arguments):
        specs = []
        monkeypatch.setattr("membench.engine.launching.start_run", lambda spec, _: specs.append(spec))
        monkeypatch.setattr("membench.cli.runs.follow_or_estimate", lambda *_: None)
        result = invoke(*arguments)
        assert result.exit_code == 0, result.output
        return specs[0]

    return parse


def test_own_data_is_not_sent_before_its_destination_is_named(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setattr("membench.engine.launching.start_run", lambda *_: print("Started."))
    monkeypatch.setattr("membench.cli.runs.follow_or_estimate", lambda *_: None)
    own = ("run", "--benchmark", "custom", "--data", "mine.json", "--adapter", "bm25")
    assert invoke(*own, "--judge-model", MODEL).output.splitlines() == [
        "Your data will go to http://127.0.0.1:9/v1 (the reader, the judge).",
        "Started.",
    ]
    assert invoke(*DEMO, "--judge-model", MODEL).output == "Started.\n"


def test_a_run_with_an_unjudged_answer_exits_1_and_a_resume_mends_it(model_server):
    model_server.reply = lambda call: "Hm" if is_judging(call) else plausible_reply(call)
    done = membench(*DEMO, "--limit", 3, "--judge-model", MODEL, "--name", "First", expect=1)
    assert "membench resume" in done.stderr
    model_server.reply = plausible_reply
    done = membench_here("resume", "latest", "--save-scorecard", "new folder/é.json")
    assert "bm25" in done.stdout
    card = json.loads(Path("new folder/é.json").read_text(encoding="utf-8"))
    assert card["systems"][0]["metrics"]["accuracy"]["n"] == 3
    (listed,) = json.loads(invoke("runs", "--json").stdout)
    assert (listed["id"], listed["name"], listed["state"]) == (card["run"]["id"], "First", "finished")
    assert (listed["k"], listed["context_tokens"]) == (10, card["disclosure"]["context_tokens"])
    assert card["run"]["id"] in invoke("runs").stdout
    assert "is not running" in invoke("cancel", "latest").stderr


def test_a_dry_run_shows_the_cost_and_spends_and_stores_nothing(model_server):
    shown = invoke(*DEMO, "--limit", 10, "--judge-model", MODEL, "--dry-run").stdout
    assert "10 questions" in shown
    assert "About 44 model calls and $0.00" in shown
    assert not model_server.chats
    assert json.loads(invoke("runs", "--json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run", "--adapter", "bm25"), "No --benchmark given"),
        ((*DEMO, "--limit", 0), "Bad limit"),
        ((*DEMO, "--limit", "ten"), "--limit"),
        ((*DEMO, "--price", "m=1"), "MODEL=INPUT,OUTPUT"),
        ((*DEMO, "--config", "absent.toml"), "absent.toml"),
        ((*DEMO, "--save-scorecard", "."), "Cannot write"),
        ((*DEMO, "--adapter", "bm52"), "bm52"),
        (("run", "--benchmark", "locomo", "--adapter", "bm25", "--data", "absent.json"), "absent.json"),
        (("run", "--benchmark", "locomo", "--adapter", "bm25", "--data", __file__), "test_runs.py"),
        ((*DEMO, "--judge-model", MODEL), "OPENAI_API_KEY"),
        (("resume", "latest"), "no runs yet"),
        (("cancel", "r123"), "no run 'r123'"),
    ],
)
def test_bad_input_exits_2_and_names_its_cause(arguments, cause):
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_rejected_key_is_named_before_anything_is_spent(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-revoked-0123")
    result = invoke(*DEMO, "--judge-model", MODEL)
    assert (result.exit_code, model_server.calls) == (2, [])
    assert "rejected the key" in result.stderr
    assert "sk-revoked" not in result.output


def test_every_field_of_a_spec_survives_its_disclosed_command(spec_of):
    spec = RunSpec(
        **{"benchmark": "locomo", "adapters": ["bm25", "x:a='b c',label=$(y)"], "name": "-a b; c"},
        **{"data": "my data.json", "variant": "s", "benchmark_options": {"a": "b=c"}, "errata": "pinned"},
        **{"categories": ["1", "2"], "cases": ["c"], "start": 1, "max_cases": 2, "limit": 3, "seed": 4},
        **{"k": 5, "sweep_k": [6, 7], "context_tokens": 8, "answer_model": "a", "answer_style": "reasoned"},
        **{"sweep_context_tokens": [10, 11], "fill_context": True, "until_settled": True, "margin": 2.5},
        **{"answer_prompt": "A {context}", "answer_tokens": 9, "reader": "agentic", "max_steps": 2},
        **{"judge_models": ["j", "k"], "judge_style": "lenient", "double_check": True, "judge_prompt": "J"},
        **{"model_options": {"": {"seed": 1}, "a:b": {"stop": ["x y"]}}, "include": ["c#1"]},
        **{"repeats": 2, "resample": True, "workers": 3, "budget": 0, "prices": {"a": (0.5, 1)}},
        **{"limits": {"answer": {"concurrency": 2}, "judge": {"requests_per_minute": 30}}, "cache": False},
        **{"keep": True, "eval_only": run_here(limit=1).id, "acknowledge": ["c"], "scheduler": "tcp://h:1"},
    )
    assert spec.model_fields_set == set(RunSpec.model_fields)
    Path("answer-prompt.txt").write_text(spec.answer_prompt, encoding="utf-8")
    Path("judge-prompt.txt").write_text(spec.judge_prompt, encoding="utf-16")
    assert spec_of(*shlex.split(command_for(spec))[1:]) == spec
    assert "--endpoint-limit answer=2 --endpoint-limit judge=,30" in command_for(spec)


def test_flags_win_over_a_config_file_which_wins_over_the_settings(spec_of, monkeypatch):
    monkeypatch.setenv("MEMBENCH_JUDGE_MODEL", "from-settings")
    assert spec_of(*DEMO).judge_models == ("from-settings",)
    config = (
        'benchmark = "demo"\r\nadapters = ["oracle"]\r\njudge-models = ["from-file"]\r\nk = 3\r\nlimit = 5'
    )
    Path("run.toml").write_text(config, encoding="utf-8-sig")
    spec = spec_of("run", "--config", "run.toml", "--k", 7)
    assert (spec.judge_models, spec.k, spec.limit) == (("from-file",), 7, 5)


def test_an_eval_only_run_inherits_what_is_not_given(spec_of):
    kept = run_here(limit=3, seed=9, keep=True)
    spec = spec_of("run", "--eval-only", "latest", "--k", 2)
    assert spec == kept.spec.changed(eval_only=kept.id, k=2, context_tokens=None, keep=False)
