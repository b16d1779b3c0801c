"""PerLTQA: invented characters' profiles, relationships, events and dialogues, and questions on each."""

from membench.benchmarks.perltqa.loader import DEFAULT_RELEASE, DOWNLOADS, LICENCE, TYPES, open_perltqa
from membench.benchmarks.protocol import Benchmark, PublishedFigure
from membench.scoring.rules import Rules

BENCHMARK = Benchmark(
    name="perltqa",
    title="PerLTQA",
    summary="Personal memory of four types: a character's profile, relationships, events and dialogues.",
    size="about 8,600 questions on 32 characters, 20 MB",
    licence=LICENCE,
    citation="Du et al. 2024, PerLTQA: A Personal Long-Term Memory Dataset for Memory Classification, "
    "Retrieval, and Fusion in Question Answering",
    open=open_perltqa,
    rules=Rules(),  # Its authors publish no answer scorer.
    categories=TYPES,
    variants=tuple(DOWNLOADS),
    downloads=lambda variant: DOWNLOADS[variant or DEFAULT_RELEASE],
    published=(
        PublishedFigure(
            "The paper's best", 0.573, "judged correctness", "Du et al. 2024, as quoted by others"
        ),
    ),
)
