"""Chooses the hybrid's weights on three LoCoMo conversations, and reports the other seven apart.

python -m tests.perf.bench_hybrid LOCOMO_FILE            search the grid of weights
python -m tests.perf.bench_hybrid LOCOMO_FILE SPEC ...   recall@10 of these adapters
python -m tests.perf.bench_hybrid LOCOMO_FILE --cpu      CPU time on the first conversation

Over 90% of that CPU time is the embedding model. Embedding turns of equal length together saves about 12%.
"""

import sys
import time
import zlib
from contextlib import ExitStack
from itertools import product
from unittest.mock import patch

import numpy as np

from membench.adapters.baselines.search.fusion import Fusion
from membench.adapters.baselines.search.vector_index import best_first
from membench.benchmarks.registry import open_dataset
from membench.records import Query
from membench.scoring.statistics import score_mean
from membench.settings import load_settings
from membench.spec import RunSpec
from tests.support.adapters import opened

K = 10
TUNING_CASES = 3  # The first in the file: conv-26, conv-30 and conv-41.
TOLERANCE = 0.01
GRID = {
    "dense": (0.3, 0.4, 0.5, 0.6, 0.7),
    "neighbour": (0, 0.2, 0.4, 0.6),
    "session": (0, 0.25, 0.5, 0.75, 1),
    "speaker": (0, 0.5, 1, 1.5, 2, 3),
}


def load_cases(path):
    dataset = open_dataset(RunSpec(benchmark="locomo", data=path, adapters=["hybrid"]), load_settings().home)
    return [dataset.case(case_id) for case_id in dict.fromkeys(ref.case for ref in dataset.questions)]


def scored_questions(case):
    return [one for one in case.questions if one.evidence and one.category != "adversarial"]


def recall(question, turn_ids):
    return len(set(question.evidence) & set(turn_ids)) / len(set(question.evidence))


def search_grid(cases):
    recalls = {weights: [] for weights in product(*GRID.values())}
    for case in cases:
        with opened("hybrid") as hybrid:
            hybrid.load_sessions(case.sessions)
            signals = [
                (question, hybrid._lexical.scores(question.text), hybrid._vectors.scores(question.text))
                for question in scored_questions(case)
            ]
        for weights, found in recalls.items():
            fusion = Fusion(hybrid.turns, **dict(zip(GRID, weights, strict=True)))
            for question, lexical, dense in signals:
                best = best_first(fusion.scores(question.text, lexical, dense), K)
                found.append(recall(question, (hybrid.turns[at][1]["id"] for at in best)))
    means = {weights: np.mean(found) for weights, found in recalls.items()}
    best = max(means, key=means.get)
    near = [weights for weights in means if means[weights] >= means[best] - TOLERANCE]
    # The top is flat, and the smallest bonuses assume least about data that is not LoCoMo.
    chosen = min(near, key=lambda weights: (sum(weights[1:]), -means[weights]))
    print(f"{len(means)} settings on {', '.join(case.id for case in cases)}; {len(near)} near the best")
    for name, weights in {"best": best, "chosen": chosen}.items():
        print(f"  {name:7} {means[weights]:.3f}  {dict(zip(GRID, weights, strict=True))}")


def report(spec, cases):
    began, rows = time.process_time(), []
    for number, case in enumerate(cases):
        with opened(spec) as memory:
            memory.load_sessions(case.sessions)
            for question in scored_questions(case):
                hits = memory.search(Query(question.text, K))
                rows.append((number, recall(question, (hit.source_ids[0] for hit in hits))))
    numbers, recalls = map(np.array, zip(*rows, strict=True))
    print(f"{spec}  ({time.process_time() - began:.0f} CPU-seconds)")
    parts = {"tuning": numbers < TUNING_CASES, "held out": numbers >= TUNING_CASES, "all": numbers >= 0}
    for name, chosen in parts.items():
        mean = score_mean(recalls[chosen], np.arange(chosen.sum()), numbers[chosen])
        print(f"  {name:9} {mean.value:.3f} ({mean.low:.3f} to {mean.high:.3f})  n={chosen.sum()}")


def compare_cpu(case):
    """With each turn embedded alone, and in groups of equal length. They take turns, for a busy machine."""
    for grouped in (False, True) * 2:
        with opened("hybrid:cache=false") as hybrid, ExitStack() as stack:
            if not grouped:
                stack.enter_context(patch.object(hybrid._embedder, "_batching_tokenizer", None))
            began = time.process_time()
            hybrid.load_sessions(case.sessions)
            loaded = time.process_time()
            found = [
                recall(question, (hit.source_ids[0] for hit in hybrid.search(Query(question.text, K))))
                for question in scored_questions(case)
            ]
            seconds = f"ingest {loaded - began:.2f} s, search {time.process_time() - loaded:.2f} s"
            vectors = zlib.crc32(hybrid._vectors._parts.tobytes())
            print(f"{grouped=!s:5}  {seconds}  recall {np.mean(found):.4f}  vectors {vectors:08x}")


def main(path, *specs):
    cases = load_cases(path)
    if specs == ("--cpu",):
        compare_cpu(cases[0])
        return
    if not specs:
        search_grid(cases[:TUNING_CASES])
    for spec in specs:
        report(spec, cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
