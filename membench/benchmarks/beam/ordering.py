"""BEAM's score for a list of events: how well its order agrees with the rubric's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class OrderingScores(NamedTuple):
    precision: float
    recall: float
    f1: float
    tau_norm: float | None  # None where Kendall's tau is undefined: one event and nothing else.


def align(events: Sequence[str], lines: Sequence[str], same: Callable[[str, str], bool]) -> list[str]:
    """Put in each line's place the first event it describes that no earlier line took."""
    free = list(events)
    aligned = []
    for line in lines:
        event = next((event for event in free if same(event, line)), None) if line.strip() else None
        if event is not None:
            free.remove(event)
        aligned.append(line if event is None else event)
    return aligned


def score_ordering(events: Sequence[str], aligned: Sequence[str]) -> OrderingScores:
    matched = len(set(events) & set(aligned))
    precision = matched and matched / (matched + sum(line not in events for line in aligned))
    recall = matched and matched / (matched + sum(event not in aligned for event in events))
    f1 = matched and 2 * precision * recall / (precision + recall)
    return OrderingScores(float(precision), float(recall), float(f1), _tau_norm(events, aligned))


def _tau_norm(events: Sequence[str], aligned: Sequence[str]) -> float | None:
    from scipy.stats import kendalltau

    union = list(dict.fromkeys([*events, *aligned]))
    if len(union) < 2:
        return None

    def ranks(items: Sequence[str]) -> list[int]:
        last_seen = {item: rank for rank, item in enumerate(items, 1)}
        return [last_seen.get(item, len(union) + 1) for item in union]

    return (float(kendalltau(ranks(events), ranks(aligned), variant="b").statistic) + 1) / 2
