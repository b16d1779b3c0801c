"""Counts how many answers reach each stage of their way: said, stored, retrieved, shown and answered."""

import numpy as np

from membench.outcomes.columns import CORRECT, WRONG
from membench.outcomes.rows import Rows
from membench.scoring.statistics import Array

STAGES = ("said", "stored", "retrieved", "shown", "answered")
STAGE_METRICS = {"stored": "answer_stored", "retrieved": "answer_retrieved", "shown": "answer_shown"}
MEANING = (
    "Said counts the questions whose answer's words stand in their evidence; words cannot tell the others. "
    "Errors are left out. Each later stage counts those that also got through the stages before it. Stored "
    "needs a system that lists its memories, and answered needs a judge."
)


def funnel(rows: Rows, own: Array) -> dict[str, int]:
    """Count one system's rows at each stage. A stage that none of its rows reveals is left out."""
    kept = own[(rows.recorded.score("words_tell")[own] == 1) & (rows.outcome[own] <= WRONG)]
    if rows.found_test != "content" or not len(kept):
        return {}
    said, counts = kept, {"said": len(kept)}
    for stage, name in STAGE_METRICS.items():
        score = rows.recorded.score(name)
        if not np.isnan(score[said]).all():
            kept = kept[score[kept] != 0]
            counts[stage] = len(kept)
    if rows.basis == "judge":
        counts["answered"] = int((rows.outcome[kept] == CORRECT).sum())
    return counts
