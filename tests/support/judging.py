"""Helpers for tests of judging: the demo's questions as a file of answers, and scripted judges."""

import json
import random
import re
from pathlib import Path

from membench.benchmarks.registry import open_dataset
from membench.engine.judging.rejudge import judge_again
from membench.engine.judging.report_card import ProbeChoice, run_report_card
from membench.engine.judging.score_answers import score
from membench.jobs.context import JobContext
from membench.model_config import Spending
from membench.settings import load_settings
from membench.spec import DEFAULT_K, TOKENS_FOR_K_HITS, JudgeSpec, RunSpec
from membench.store.runs import get_run
from tests.support.engine import MODEL, database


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
    job = JobContext()
    judges = [judge] if judge else []
    spec = RunSpec(**{"benchmark": "demo", "adapters": ["answers"], "judge_models": judges} | fields)
    score(job, load_settings(), spec.changed(k=DEFAULT_K, context_tokens=TOKENS_FOR_K_HITS), answers)
    return get_run(database(), job.ids[0])


def rejudge_here(run, *models, job=None, budget=None, terms=None, **fields):
    judge = JudgeSpec(models=models or (MODEL,), **fields)
    judge_again(job or JobContext(), load_settings(), run.id, judge, Spending(budget=budget, **(terms or {})))
    return get_run(database(), run.id)


def report_card_here(judge=None, *, job=None, spending=None, dry_run=False, **choice):
    judge = judge or JudgeSpec(models=(MODEL,))
    return run_report_card(
        job or JobContext(), load_settings(), judge, ProbeChoice(**choice), spending or Spending(), dry_run
    )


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
