"""Computes every figure of a scorecard from its rows. Building, comparing and verifying all use it."""

import hashlib
import json

import numpy as np

from membench import __version__
from membench.benchmarks.protocol import Benchmark
from membench.benchmarks.registry import benchmark_names, get_benchmark
from membench.outcomes.rows import Rows, count_overrides
from membench.reports.analysis.context_curve import found_by_context
from membench.reports.analysis.coverage import coverage
from membench.reports.analysis.doubts import doubts
from membench.reports.analysis.passes import pass_results
from membench.reports.analysis.race import saving
from membench.reports.analysis.ranking import Ranking
from membench.reports.analysis.summary import Summary
from membench.reports.analysis.verdict import verdict
from membench.reports.analysis.warnings import warnings
from membench.reports.model import Published, Scorecard


def known_benchmark(name: str) -> Benchmark | None:
    """Look up a benchmark, or return None if the scorecard is from a version that has others."""
    return get_benchmark(name) if name in benchmark_names() else None


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def analyse(header: Scorecard, rows: Rows) -> Scorecard:
    """Compute a scorecard, without question rows, from its rows and a `header` that gives the settings."""
    recorded, dataset = rows.recorded, header.disclosure.dataset
    benchmark = known_benchmark(dataset.name)
    summary = Summary(rows, header.disclosure.categories, benchmark, dataset.variant)
    ranking = Ranking(rows)
    faulty = recorded.by_question("faulty_gold")
    sound = Ranking(rows, without=faulty) if faulty.any() else None
    ids = sorted(recorded.questions[index].id for index in np.unique(recorded["question"]).tolist())
    disclosed: dict[str, object] = {
        "outcome_basis": rows.basis,
        "found_test": rows.found_test,
        "overrides": count_overrides(rows),
        "questions_sha256": sha256(json.dumps(ids, separators=(",", ":"))),
    }
    if benchmark and not benchmark.has_official_verdicts:
        # 0.1.0 stored every imported pass as official.
        disclosed["judges"] = [
            each.model_copy(update={"source": "imported"}) if each.source == "official" else each
            for each in header.disclosure.judges
        ]
    card = header.model_copy(
        update={
            "written_by": __version__,
            "run": header.run.model_copy(update={"pass_number": rows.pass_number}),
            "disclosure": header.disclosure.model_copy(update=disclosed),
            "systems": [summary.fill(system, index) for index, system in enumerate(header.systems)],
            "headline": ranking.headline(""),
            "comparisons": ranking.comparisons,
            "control_comparisons": ranking.control_comparisons,
            "passes": pass_results(rows, header.disclosure.judges),
            "without_errata": sound.headline(verdict(sound)) if sound else None,
            "published": _published(benchmark, dataset.variant) if benchmark else header.published,
            "questions": [],
        }
    )
    for system, own in zip(card.systems, rows.of_system, strict=True):
        system.found_by_context = found_by_context(rows, own, card.disclosure)
    card.saved = saving(card)
    counts = [system.counts for system in card.systems]
    card.coverage, card.coverage_reasons = coverage(
        card.disclosure, card.run.state, counts, recording=card.run.recording
    )
    official = card.judging is not None and card.judging.source == "official"
    card.run.scored = official and card.coverage == "complete" and not rows.overridden.any()
    card.headline.sentence = verdict(ranking, doubts(card, next(iter(ranking.order), None)))
    card.warnings = warnings(card, rows)
    return card


def _published(benchmark: Benchmark, variant: str | None) -> list[Published]:
    return [
        Published(system=figure.system, value=figure.value, metric=figure.metric, source=figure.source)
        for figure in benchmark.published
        if figure.variant in (None, variant)
    ]
