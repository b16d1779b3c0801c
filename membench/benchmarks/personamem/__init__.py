"""PersonaMem: choose, from four replies, the one that fits a user whose preferences change."""

from membench.benchmarks.personamem.loader import DEFAULT_SIZE, LICENCE, QUESTIONS, downloads, open_personamem
from membench.benchmarks.personamem.rules import PersonaMemRules
from membench.benchmarks.protocol import Benchmark

BENCHMARK = Benchmark(
    name="personamem",
    title="PersonaMem",
    summary="Multiple choice: which reply fits what the user prefers by now? Needs a reader, but no judge.",
    size="589 (32k), 2,727 (128k) or 2,674 (1M) questions",
    licence=LICENCE,
    citation="Jiang et al. 2025, Know Me, Respond to Me: Benchmarking LLMs for Dynamic User Profiling and "
    "Personalized Responses at Scale",
    open=open_personamem,
    rules=PersonaMemRules(),
    standard_questions=QUESTIONS[DEFAULT_SIZE],
    variants=tuple(QUESTIONS),
    downloads=lambda variant: downloads(variant or DEFAULT_SIZE),
)
