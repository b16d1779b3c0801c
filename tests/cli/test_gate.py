"""A small project goes through the documented workflow and test, version by version."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT
from tests.support.engine import run_here
from tests.support.model_server import Raw, is_judging
from tests.support.scorecards import command

pytestmark = pytest.mark.slow
MEMORY = """
import re
from membench import Hit

def words(text):
    return set(re.findall(r"\\w{{4,}}", text.lower()))

class MyMemory:
    name = "mine"

    def load_sessions(self, sessions):
        self.turns = [turn for session in sessions for turn in session["turns"]]

    def search(self, query):
        best = sorted(self.turns, key=lambda turn: -len(words(turn["text"]) & words(query.text)))
        return [Hit(turn["text"], [turn["id"]]) for turn in {hits}]
"""


def documented(language):
    text = (ROOT / "docs/gate.md").read_text(encoding="utf-8")
    return re.search(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[1]


def write_version(folder, hits):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "my_memory.py").write_text(MEMORY.format(hits=hits), encoding="utf-8")


def test_a_project_goes_through_four_versions():
    def run_version(name, hits):
        write_version(name, hits)
        return run_here(f"{name}/my_memory.py:MyMemory", name=name).id

    command("export", run_version("main", "best[:3]"), "-o", "base.json")
    for name, hits, status, words in (
        ("unchanged", "best[:3]", 0, "No question got worse."),
        ("improved", "best[:10]", 0, "points better"),
        ("regressed", "best[-3:]", 1, "Not retrieved"),
        ("crashing", "best[: 3 // (len(query.text) % 4 == 0)]", 1, "ZeroDivisionError"),
    ):
        printed = command("gate", "base.json", run_version(name, hits), expect=status)
        assert words in printed and f"{'Fail' if status else 'Pass'}: {name} against main." in printed

    example = {}
    exec(documented("python"), example)
    write_version(".", "best[-3:]")
    with pytest.raises(AssertionError):
        example["test_memory_is_no_worse"]()


@pytest.mark.skipif(not shutil.which("bash") or os.name == "nt", reason="The workflow's steps need bash.")
def test_the_workflows_steps_fail_a_version_that_crashes(monkeypatch):
    write_version("base", "best[:3]")
    write_version("new", "1 / 0")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    steps = [
        step["run"] for step in yaml.safe_load(documented("yaml"))["jobs"]["gate"]["steps"] if "name" in step
    ]
    done = [subprocess.run(["bash", "-e", "-c", step], capture_output=True, check=False) for step in steps]
    assert [each.returncode for each in done] == [0, 1], done
    assert "Fail: new against base." in Path("summary.md").read_text(encoding="utf-8")
    assert Path("gate.xml").is_file()


def test_a_judges_outage_can_be_allowed_but_a_spent_budget_cannot(model_server, monkeypatch):
    monkeypatch.setenv("MEMBENCH_BACKOFF", "0.0001")
    fields = {"answer_model": "gpt-4o-mini", "judge_models": ["gpt-4o"], "cache": False, "workers": 1}
    base, broke = run_here(**fields), run_here(budget=0.005, **fields)
    model_server.fault = lambda call: Raw(503) if is_judging(call) else None
    unjudged = run_here(**fields)
    assert "The judge or the reader failed" in command("gate", base.id, unjudged.id, expect=1)
    assert "That is allowed" in command("gate", base.id, unjudged.id, "--allow-inconclusive")
    assert "is unfinished" in command("gate", base.id, broke.id, "--allow-inconclusive", expect=1)
