"""The commands and tables of the pages on scorecards, judges and method."""

import re
import shlex
from pathlib import Path

import pytest

from membench.engine.judging.report_card import load_probes
from membench.reports.analysis.causes import CAUSES
from tests.conftest import ROOT
from tests.support.engine import MODEL, run_here
from tests.support.judging import demo_answers, write_lines
from tests.support.scorecards import command

pytestmark = pytest.mark.slow


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL))


def commands(name):
    return [shlex.split(line)[2:] for line in blocks(name, "console").splitlines() if line.startswith("$ ")]


def test_the_scorecard_commands_work(model_server):
    run_here("bm25", "oracle", limit=2, judge_models=[MODEL])
    assert all(command(*words) for words in commands("scorecard.md"))
    assert {"scorecard.md", "answers.jsonl", "together.json"} <= {path.name for path in Path().iterdir()}


def test_the_bill_commands_and_file_work():
    run_here("bm25", "oracle", limit=2)
    assert all(command(*words) for words in commands("brief.md"))
    Path("bill.toml").write_text(blocks("brief.md", "toml"), encoding="utf-8")
    assert "5,000 users" in command("bill", "latest", "--bill", "bill.toml")


def test_the_judging_commands_work(model_server):
    run_here(limit=2, judge_models=[MODEL])
    write_lines("answers.jsonl", demo_answers(4))
    write_lines("verdicts.jsonl", [row | {"label": True} for row in demo_answers(4)])
    # The stand-in judges by shared words, so it deserves to fail its report card.
    printed = {
        words[0]: command(*words, expect=int(words[0] == "report-card"), typed="y\n")
        for words in commands("judges.md")
    }
    assert "gpt-4o (strict)" in printed["rejudge"]
    assert "of 1 blind labels" in printed["review"]
    assert "50.0%" in printed["score"]
    assert "50.0% of 4" in printed["import-verdicts"]


def test_the_example_probe_loads():
    Path("probes.jsonl").write_text(blocks("judges.md", "json"), encoding="utf-8")
    assert load_probes(Path("probes.jsonl"), 5, 0)[0][0].prediction == "In autumn"


def test_the_causes_are_listed_in_the_order_in_which_they_apply():
    table = page("method.md").split("## Why a question failed")[1]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(CAUSES)
