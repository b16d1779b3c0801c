"""Chooses the size of the reader's context for a run that names none."""

import random
from statistics import median

from membench.benchmarks.protocol import Dataset
from membench.models.tokens import estimate_tokens
from membench.spec import RunSpec

_SHARE_OF_THE_HISTORY = 0.25  # A context that holds most of a history would not test the search.
_SMALLEST_TOKENS = 200
_MOST_TOKENS_READ = 2_000_000  # Of larger data, a sample of histories gives the median.


def with_context_size(spec: RunSpec, dataset: Dataset) -> RunSpec:
    """Settle the spec's context size from the whole data set, so that every sample gets the same."""
    size = spec.context_size
    if spec.context_tokens is None and not spec.names_k:
        size = min(size, max(int(_median_history(dataset) * _SHARE_OF_THE_HISTORY), _SMALLEST_TOKENS))
    return spec.changed(
        k=spec.depth if spec.names_k else None,
        context_tokens=size,
        # A sweep may name the very size that was chosen here.
        sweep_context_tokens=[each for each in spec.sweep_context_tokens if each != size],
    )


def _median_history(dataset: Dataset) -> float:
    cases = list(dict.fromkeys(ref.case for ref in dataset.questions))
    random.Random(0).shuffle(cases)
    sizes, read = [], 0
    for case in cases:
        turns = (turn for session in dataset.case(case).sessions for turn in session["turns"])
        sizes.append(sum(estimate_tokens(f"{turn['speaker']}: {turn['text']}") for turn in turns))
        read += sizes[-1]
        if read > _MOST_TOKENS_READ:
            break
    return median(sizes)
