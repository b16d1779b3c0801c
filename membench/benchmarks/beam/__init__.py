"""BEAM: generated chats of 100,000 to 10 million tokens, probed for ten abilities."""

from membench.benchmarks.beam.cases import ABILITIES
from membench.benchmarks.beam.loader import DEFAULT_SIZE, DOWNLOADS, LICENCE, open_beam
from membench.benchmarks.beam.rules import BeamRules
from membench.benchmarks.protocol import Benchmark, BenchmarkOption, PublishedFigure

_PAPER = "Tavakoli et al. 2025, as quoted by others"
_PUBLISHED = (
    ("RAG, Llama-4-Maverick", _PAPER, (0.323, 0.330, 0.307, 0.249)),
    ("LIGHT, Llama-4-Maverick", _PAPER, (0.358, 0.359, 0.336, 0.266)),
    ("ReMe", "ReMe's README", (0.661, None, 0.650, None)),
)

BENCHMARK = Benchmark(
    name="beam",
    title="BEAM",
    summary="Chats of up to ten million tokens, probed for ten abilities and marked against rubrics.",
    size="20, 35, 35 or 10 chats with 20 questions each; 5 MB (100K) to 344 MB (10M)",
    licence=LICENCE,
    citation="Tavakoli et al. 2025, Beyond a Million Tokens: "
    "Benchmarking and Enhancing Long-Term Memory in LLMs",
    open=open_beam,
    rules=BeamRules(),
    standard_questions=400,
    categories=ABILITIES,
    variants=tuple(DOWNLOADS),
    options=(
        BenchmarkOption(
            "chat",
            "truncated",
            "Which chat to read where a case's folder has both. The official code reads the truncated one.",
            ("truncated", "full"),
        ),
    ),
    downloads=lambda variant: DOWNLOADS[variant or DEFAULT_SIZE],
    published=tuple(
        PublishedFigure(system, score, "rubric score", source, size)
        for system, source, scores in _PUBLISHED
        for size, score in zip(DOWNLOADS, scores, strict=True)
        if score is not None
    ),
)
