"""Tests whether planted facts rank memory systems as a benchmark's own questions do.

python -m tests.perf.study_planting design LOCOMO_FILE       the three conversations that may be looked at
python -m tests.perf.study_planting held-out LOCOMO_FILE     the other seven
python -m tests.perf.study_planting longmemeval FILE ...     without the two configurations that embed
"""

import sys
from contextlib import contextmanager

import numpy as np
from scipy.stats import kendalltau

from membench.adapters.baselines.hybrid import Hybrid
from membench.adapters.support.saved_sessions import TurnMemory
from membench.benchmarks.registry import open_dataset
from membench.drafting.planting.weaving import Planter
from membench.drafting.spec import DEFAULT_PLANTED
from membench.records import Case, Query
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec
from tests.support.adapters import opened

K = 10
DESIGN_CASES = 3  # The first in the file: conv-26, conv-30 and conv-41.
SEEDS = range(5)
RESAMPLES = 1000
KEYWORDS_ONLY = "hybrid:dense_weight=0"
MODEL_FREE = [
    "recent",
    "word-overlap",
    "bm25",
    f"{KEYWORDS_ONLY},session_weight=0,speaker_weight=0",
    f"{KEYWORDS_ONLY},neighbour_weight=0,speaker_weight=0",
    f"{KEYWORDS_ONLY},neighbour_weight=0,session_weight=0",
    f"{KEYWORDS_ONLY},neighbour_weight=1",
    KEYWORDS_ONLY,
]
EMBEDDING = ["dense", "hybrid"]


class UnembeddedHybrid(Hybrid):
    """Skips the embeddings, which a weight of 0 discards. `check_shortcut` shows that no hit changes."""

    class _NoVectors:
        def cover(self, texts):
            self._zeros = np.zeros(len(texts), np.float32)

        def scores(self, query):
            return self._zeros

    def load_sessions(self, sessions):
        TurnMemory.load_sessions(self, sessions)
        self._vectors, self._reranker = self._NoVectors(), None
        self._build_index()


@contextmanager
def memory_of(spec):
    if spec.startswith(KEYWORDS_ONLY):
        yield UnembeddedHybrid(
            **{name: float(value) for name, value in SystemSpec.parse(spec).options.items()}
        )
    else:
        with opened(spec) as memory:
            yield memory


def retrieved(opening, sessions, questions):
    with opening as memory:
        memory.load_sessions(sessions)
        return [[hit.source_ids[0] for hit in memory.search(Query(text, K))] for text, *_ in questions]


def check_shortcut(case):
    asked = case.sessions, own_questions(case)
    assert retrieved(memory_of(KEYWORDS_ONLY), *asked) == retrieved(opened(KEYWORDS_ONLY), *asked)


def own_questions(case):
    scored = (one for one in case.questions if one.evidence and not one.unanswerable)
    return [(one.text, set(one.evidence), one.category) for one in scored if one.category != "adversarial"]


def planted(cases, seed):
    planter = Planter(seed)
    for case in cases:
        sessions, questions = planter.plant(Case(case.id, case.sessions, []), DEFAULT_PLANTED)
        scored = (one for one in questions if one.evidence)
        yield sessions, [(one.text, {turn.id for turn in one.evidence}, one.category) for one in scored]


def recalls(specs, histories):
    """A row for each question and a column for each configuration, and each question's category."""
    rows, categories = [], []
    for sessions, questions in histories:
        found = [retrieved(memory_of(spec), sessions, questions) for spec in specs]
        for (_, evidence, category), *hits in zip(questions, *found, strict=True):
            rows.append([len(evidence.intersection(turns)) / len(evidence) for turns in hits])
            categories.append(category)
    return np.array(rows), np.array(categories)


def tau(own, made):
    return kendalltau(own.mean(axis=0), made.mean(axis=0)).statistic


def report(specs, cases):
    own, _ = recalls(specs, ((case.sessions, own_questions(case)) for case in cases))
    by_seed, categories = zip(*(recalls(specs, planted(cases, seed)) for seed in SEEDS), strict=True)
    made, categories = np.concatenate(by_seed), np.concatenate(categories)
    print(f"{len(cases)} histories, {len(own)} own questions, {len(made)} planted over {len(SEEDS)} seeds")
    print("  own    planted  (recall@10)")
    for at in np.argsort(-own.mean(axis=0)):
        print(f"  {own[:, at].mean():.3f}  {made[:, at].mean():.3f}    {specs[at]}")
    rng = np.random.default_rng(0)
    resampled = [tau(rng.choice(own, len(own)), rng.choice(made, len(made))) for _ in range(RESAMPLES)]
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    print(f"Kendall's tau-b: {tau(own, made):.2f} ({low:.2f} to {high:.2f}, resampling questions)")
    print("  each seed alone:", ", ".join(f"{tau(own, one):.2f}" for one in by_seed))
    print(f"  without recent: {tau(own[:, 1:], made[:, 1:]):.2f}")
    print(f"  by whether all the evidence was found: {tau(own == 1, made == 1):.2f}")
    bm25 = made[:, specs.index("bm25")]
    print(
        "bm25:", ", ".join(f"{name} {bm25[categories == name].mean():.2f}" for name in sorted({*categories}))
    )


def load_cases(benchmark, path):
    dataset = open_dataset(RunSpec(benchmark=benchmark, data=path, adapters=["bm25"]), load_settings().home)
    return [dataset.case(case_id) for case_id in dict.fromkeys(ref.case for ref in dataset.questions)]


def main(part, *paths):
    if part == "longmemeval":
        report(MODEL_FREE, [case for path in paths for case in load_cases(part, path)])
        return
    cases = load_cases("locomo", *paths)
    check_shortcut(cases[0])
    report(MODEL_FREE + EMBEDDING, {"design": cases[:DESIGN_CASES], "held-out": cases[DESIGN_CASES:]}[part])


if __name__ == "__main__":
    main(*sys.argv[1:])
