"""Measures how many quotations of another case are recognised, and how many honest rewordings are blamed.

Run: python -m tests.perf.bench_leaks SHARED_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from membench.benchmarks.registry import open_dataset
from membench.engine.case.leaks import LeakDetector
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.quotes import QuoteIndex
from membench.records import Case, Hit
from membench.spec import RunSpec
from tests.support.stock_phrases import REWORDINGS, reworded, support_logs


def texts_of(case, ids=None):
    turns = (turn for session in case.sessions for turn in session["turns"])
    return [turn["text"] for turn in turns if ids is None or turn["id"] in ids]


def report(name: str, cases: list[Case], rewordings=()):
    index = QuoteIndex([lambda case=case: case for case in cases])
    flags = {}
    for case, other in zip(cases, [*cases[1:], cases[0]], strict=True):
        evidence = {turn for question in other.questions for turn in question.evidence}
        given = {"another's evidence": texts_of(other, evidence), "another's turns": texts_of(other)[::7]}
        given |= {
            f"own, with {kind}": [reworded(text, kind) for text in texts_of(case)] for kind in rewordings
        }
        leaks = LeakDetector(MaskedHistory(case), index.holds)
        for kind, texts in given.items():
            flags.setdefault(kind, []).extend(leaks.among([*map(Hit, texts)], ""))
    for kind, each in flags.items():
        print(f"{name}: {kind}: {sum(each):,} of {len(each):,} are called leaks")


if __name__ == "__main__":
    for people in (5, 200):
        report(f"{people} customers", support_logs(people), REWORDINGS)
    for benchmark, path in (("locomo", "locomo10.json"), ("longmemeval", "s_sample_part1.json")):
        with tempfile.TemporaryDirectory() as home:
            spec = RunSpec(
                benchmark=benchmark, data=Path(sys.argv[1], "data", benchmark, path), adapters=["bm25"]
            )
            dataset = open_dataset(spec, Path(home))
            report(benchmark, [*map(dataset.case, dict.fromkeys(ref.case for ref in dataset.questions))])
