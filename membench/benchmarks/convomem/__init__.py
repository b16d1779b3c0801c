"""ConvoMem: six kinds of question about a user's chats, in histories of 1 to 300 conversations."""

from membench.benchmarks.convomem.loader import CATEGORIES, DOWNLOADS, LICENCE, open_convomem
from membench.benchmarks.convomem.rules import ConvoMemRules
from membench.benchmarks.protocol import Benchmark, BenchmarkOption

BENCHMARK = Benchmark(
    name="convomem",
    title="ConvoMem",
    summary="Chats with an assistant: facts from either side, changes, preferences, links and abstention.",
    size="75,336 questions, of which six batches are downloaded",
    licence=LICENCE,
    citation="Pakhomov et al. 2025, ConvoMem Benchmark: Why Your First 150 Conversations Don't Need RAG",
    open=open_convomem,
    rules=ConvoMemRules(),
    categories=CATEGORIES,
    options=(
        BenchmarkOption(
            "context_size", "all", "The number of conversations that a history must have to be kept, or all."
        ),
        BenchmarkOption(
            "files_category",
            "auto",
            "The category to give files whose folder names none. With auto, such files are refused.",
            ("auto", *CATEGORIES),
        ),
    ),
    downloads=lambda variant: DOWNLOADS,
)
