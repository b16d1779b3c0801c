"""LongMemEval: 500 questions, each with its own history of chats between a user and an assistant."""

from membench.benchmarks.longmemeval.loader import DOWNLOADS, LICENCE, TYPES, open_longmemeval
from membench.benchmarks.longmemeval.rules import LongMemEvalRules
from membench.benchmarks.protocol import Benchmark, BenchmarkOption, PublishedFigure

_PAGE = "LongMemEval's project page, before the data was cleaned"

BENCHMARK = Benchmark(
    name="longmemeval",
    title="LongMemEval",
    summary="Each question has its own chat history, and tests recall, reasoning, updates or abstention.",
    size="500 questions; 277 MB (s), 2.7 GB (m) or 15 MB (oracle)",
    licence=LICENCE,
    citation="Wu et al. 2024, LongMemEval: Benchmarking Chat Assistants on Long-Term Interactive Memory",
    open=open_longmemeval,
    rules=LongMemEvalRules(),
    standard_questions=500,
    has_official_verdicts=True,
    categories=TYPES,
    variants=tuple(DOWNLOADS),
    options=(
        BenchmarkOption(
            "drop_future", "false", "Leave out sessions dated after their question.", ("false", "true")
        ),
    ),
    downloads=lambda variant: (DOWNLOADS[variant or "s"],),
    published=(
        PublishedFigure("GPT-4o, full context", 0.870, "accuracy", _PAGE, "oracle"),
        PublishedFigure("GPT-4o, full context", 0.606, "accuracy", _PAGE, "s"),
        PublishedFigure("Session retrieval", 0.706, "session recall@5", _PAGE, "m"),
        PublishedFigure("Session retrieval", 0.617, "session nDCG@5 (official)", _PAGE, "m"),
        PublishedFigure("ReMe", 0.894, "accuracy", "ReMe's README", "reme"),
    ),
)
