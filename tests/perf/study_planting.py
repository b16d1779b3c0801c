"""Tests whether planted facts rank memory systems as a benchmark's own questions do.

python -m tests.perf.study_planting design LOCOMO_FILE       the three conversations that may be looked at
python -m tests.perf.study_planting held-out LOCOMO_FILE     the other seven
python -m tests.perf.study_planting longmemeval FILE ...     without the two configurations that embed
"""

import sys

import numpy as np
from scipy.stats import kendalltau

from membench.adapters.baselines.hybrid import Hybrid, _day
from membench.adapters.baselines.search.fusion import Fusion
from membench.adapters.baselines.search.lexical import LexicalIndex
from membench.adapters.baselines.search.vector_index import best_first
from membench.adapters.support.chunking import turn_text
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


def retrieved(spec, sessions, questions):
    with opened(spec) as memory:
        memory.load_sessions(sessions)
        return [[hit.source_ids[0] for hit in memory.search(Query(text, K))] for text, *_ in questions]


def retrieved_by_keywords(specs, sessions, questions):
    """As `retrieved` for each hybrid, with one index, and no embeddings: a weight of 0 discards them."""
    turns = [(session, turn) for session in sessions for turn in session["turns"]]
    index = LexicalIndex([_day(session["date"]) + turn_text(turn) for session, turn in turns])
    scores = [(text, index.scores(text)) for text, *_ in questions]
    found = {}
    for spec in specs:
        options = {name: float(value) for name, value in SystemSpec.parse(spec).options.items()}
        fusion = Fusion(turns, **Hybrid(**options)._weights)
        ranked = (best_first(fusion.scores(text, lexical, 0 * lexical), K) for text, lexical in scores)
        found[spec] = [[turns[at][1]["id"] for at in best] for best in ranked]
    return found


def check_shortcut(case):
    asked = case.sessions, own_questions(case)[:20]
    assert retrieved_by_keywords([KEYWORDS_ONLY], *asked)[KEYWORDS_ONLY] == retrieved(KEYWORDS_ONLY, *asked)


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
        quick = retrieved_by_keywords([s for s in specs if s.startswith(KEYWORDS_ONLY)], sessions, questions)
        found = [quick[spec] if spec in quick else retrieved(spec, sessions, questions) for spec in specs]
        for (_, evidence, category), *hits in zip(questions, *found, strict=True):
            rows.append([len(evidence.intersection(turns)) / len(evidence) for turns in hits])
            categories.append(category)
    return np.array(rows), np.array(categories)


def tau(own, made):
    return kendalltau(own.mean(axis=0), made.mean(axis=0)).statistic


def study(specs, cases):
    """Reports after each seed, on all the seeds so far."""
    own, _ = recalls(specs, ((case.sessions, own_questions(case)) for case in cases))
    results = []
    for seed in SEEDS:
        results.append(recalls(specs, planted(cases, seed)))
        print(f"\n{len(cases)} histories, seeds 0 to {seed}")
        report(specs, own, *zip(*results, strict=True))
        sys.stdout.flush()


def report(specs, own, by_seed, categories):
    made, categories = np.concatenate(by_seed), np.concatenate(categories)
    print(f"{len(own)} own questions, {len(made)} planted")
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
        study(MODEL_FREE, [case for path in paths for case in load_cases(part, path)])
        return
    cases = load_cases("locomo", *paths)
    check_shortcut(cases[0])
    study(MODEL_FREE + EMBEDDING, {"design": cases[:DESIGN_CASES], "held-out": cases[DESIGN_CASES:]}[part])


if __name__ == "__main__":
    main(*sys.argv[1:])
