"""LongMemEval-V2: what a memory learns about a web application from an agent's trajectories in it."""

from membench.benchmarks.longmemeval_v2.loader import DOMAINS, LICENCE, TIERS, TYPES, V2Dataset, downloads
from membench.benchmarks.longmemeval_v2.rules import REFERENCE, LongMemEvalV2Rules
from membench.benchmarks.protocol import Benchmark, BenchmarkOption, PublishedFigure

BENCHMARK = Benchmark(
    name="longmemeval-v2",
    title="LongMemEval-V2",
    summary="Questions about web applications, answered from an agent's past trajectories. Text only.",
    size="451 questions; 100 (small) or up to 500 (medium) trajectories a haystack; 1.2 GB",
    licence=LICENCE,
    citation="Wu et al. 2026, LongMemEval-V2: "
    "Evaluating Long-Term Agent Memory Toward Experienced Colleagues",
    open=V2Dataset,
    rules=LongMemEvalV2Rules(),
    has_official_verdicts=True,
    categories=TYPES,
    variants=TIERS,
    options=(
        BenchmarkOption(
            "domain",
            "all",
            "The domain whose questions are asked. Choosing one makes the run partial.",
            ("all", *DOMAINS),
        ),
        BenchmarkOption(
            "pages",
            "split",
            "How a web page is given to a system: split into parts of 2,400 characters, or whole.",
            ("split", "whole"),
        ),
    ),
    downloads=downloads,
    published=tuple(
        PublishedFigure(point.system, point.accuracy, "accuracy", "Wu et al. 2026, with screenshots", tier)
        for tier, points in REFERENCE.items()
        for point in points
    ),
)
