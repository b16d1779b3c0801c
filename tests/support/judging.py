"""Helpers for tests of judging: the demo's questions as a file of answers, and scripted judges."""

import json
import random
import re
from pathlib import Path

from membench.benchmarks.registry import open_dataset
from membench.settings import load_settings
from membench.spec import RunSpec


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
