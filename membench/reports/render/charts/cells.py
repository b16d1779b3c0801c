"""Splits a table cell's text into its score and the details shown in smaller type."""

import re

_SCORE = re.compile(r"(-?[\d.]+%) (\([-\d.]+–[-\d.]+\))(?: (n=[\d,]+))?")


def score_parts(cell: str) -> list[str]:
    """Return a score's value, interval and any denominator. The list is empty if the cell is no score."""
    match = _SCORE.fullmatch(cell)
    return list(filter(None, match.groups())) if match else []
