"""Says, before a run, how large a gap between two systems its sample can show."""

from collections import Counter

from membench.benchmarks.protocol import Dataset
from membench.benchmarks.registry import get_benchmark
from membench.benchmarks.sampling import Selection, select
from membench.scoring.statistics import smallest_gap
from membench.spec import RunSpec

_HOPELESS = 0.5
_WORTH_SPREADING = 0.8  # The share of its size to which the gap must fall.


def sensitivity(dataset: Dataset, spec: RunSpec, *, free_to_ingest: bool) -> str:
    """Say how small a gap between two systems the sample can show. With one system, say nothing."""
    if len(spec.adapters) < 2:
        return ""
    benchmark = get_benchmark(spec.benchmark)
    sample = select(benchmark, dataset, spec)
    gap, conversations = _gap(sample)
    if gap > _HOPELESS:
        sentence = "This sample is too small to show any but a huge gap between two systems."
    else:
        sentence = f"This sample can show a gap of about {100 * gap:.0f} points or more between two systems."
    uncapped = {"cases": (), "start": 0, "max_cases": None, "limit": len(sample.questions)}
    spread = select(benchmark, dataset, spec.model_copy(update=uncapped))
    finer, more = _gap(spread)
    if more <= conversations or finer > min(_HOPELESS, _WORTH_SPREADING * gap):
        return sentence
    price = "at the same cost" if free_to_ingest else "though each must be ingested"
    return (
        f"{sentence} As many questions from {more:,} conversations, not {conversations:,}, could show "
        f"{100 * finer:.0f} points, {price}: keep the limit, and do not narrow the conversations."
    )


def _gap(selection: Selection) -> tuple[float, int]:
    """Return the smallest gap that it can show, and its number of conversations."""
    sizes = list(Counter(ref.case for ref in selection.questions).values())
    return smallest_gap(sizes), len(sizes)
