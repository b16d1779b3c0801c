"""Helpers for tests of judging: the demo's questions as a file of answers, and scripted judges."""

import json
import random
import re
from pathlib import Path

from membench.benchmarks.registry import open_dataset
from membench.engine.judging.rejudge import judge_again
from membench.engine.judging.score_answers import score
from membench.settings import load_settings
from membench.spec import JudgeSpec, RunSpec
from membench.store.runs import get_run
from tests.support.engine import MODEL, database, quiet_channel


def write_lines(name, rows, encoding="utf-8"):
    path = Path(name)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding=encoding)
    return path


def demo_questions():
    dataset = open_dataset(RunSpec(benchmark="demo", adapters=["bm25"]), load_settings().home)
    cases = dict.fromkeys(ref.case for ref in dataset.questions)
    return [question for case in cases for question in dataset.questions_of(case)]


def demo_answers(count):
    """Every second one is right."""
    questions = [question for question in demo_questions() if not question.unanswerable][:count]
    return [
        {"question_id": question.id, "hypothesis": "zzz" if number % 2 else question.gold}
        for number, question in enumerate(questions)
    ]


def coin_flips(seed=0):
    rng = random.Random(seed)
    return lambda call: rng.choice(["YES", "NO"])


def field(call, label):
    return re.search(rf"^{label}: (.*)$", call.prompt, re.MULTILINE)[1]


def score_here(answers, judge=None, **fields):
    """`membench score`, inside this process. Returns the stored run."""
    channel = quiet_channel()
    spec = RunSpec(**{"benchmark": "demo", "adapters": ["answers"], "judge_model": judge} | fields)
    score(channel, load_settings(), spec, answers)
    return get_run(database(), channel.run_ids[0])


def rejudge_here(run, *models, channel=None, budget=None, **fields):
    judge = JudgeSpec(models=models or (MODEL,), **fields)
    judge_again(channel or quiet_channel(), load_settings(), run.id, judge, budget)
    return get_run(database(), run.id)


def audit_answers(shared):
    """The LoCoMo audit's gpt-4o-mini answers as hypotheses, each with its judge's majority verdict."""
    cases = json.loads((shared / "data/locomo/locomo10.json").read_text(encoding="utf-8"))
    path = shared / "data/audit/locomo_judged_fullcontext_gpt-4o-mini_short.json"
    rows = []
    for group in json.loads(path.read_text(encoding="utf-8"))["detailed_results"].values():
        for row in group:
            case, index = re.findall(r"\d+", row["question_id"])
            rows.append(
                {
                    "question_id": f"{cases[int(case)]['sample_id']}#{index}",
                    "hypothesis": row["generated_answer"],
                    "correct": sum(row["llm_judgments"].values()) >= 2,
                }
            )
    return rows
