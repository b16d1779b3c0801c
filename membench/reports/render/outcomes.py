"""Names outcomes for a reader.

A scorecard stores a question with no words to look for as `wrong`, and leaves it out of the found rate.
Wherever questions are shown, it is an outcome of its own, and no failure.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from membench.outcomes.columns import OUTCOMES
from membench.outcomes.rows import Rows
from membench.reports.scorecard import Report
from membench.scoring.statistics import Array

SHOWN_OUTCOMES = (*OUTCOMES, "cannot_tell")
CANNOT_TELL = SHOWN_OUTCOMES.index("cannot_tell")
KEYLESS_WORDS = {"correct": "found", "wrong": "missed", "cannot_tell": "cannot tell"}


def shown_outcomes(rows: Rows) -> Array:
    """Return each row's position in SHOWN_OUTCOMES."""
    return np.where(rows.nothing_to_find, CANNOT_TELL, rows.outcome)


def shown_results(report: Report, numbers: Array) -> Iterator[dict[str, Any]]:
    """Yield the scorecard's question rows with these numbers, each with the outcome that it is shown as."""
    for row in report.results(numbers):
        yield row | {"outcome": "cannot_tell"} if row.get("cannot_tell") else row


def as_stored(row: dict[str, Any]) -> dict[str, Any]:
    """Give a shown row the outcome that the scorecard has for it."""
    return row | {"outcome": "wrong"} if row["outcome"] == "cannot_tell" else row


def outcome_word(outcome: str, *, judged: bool) -> str:
    return outcome if judged else KEYLESS_WORDS.get(outcome, outcome)
