"""Finds a run's questions by their words or flags, and reads a screenful of them."""

from collections.abc import Sequence
from typing import NamedTuple

from membench.store.database import Database


class QuestionLine(NamedTuple):
    text: str
    gold: str
    flagged: bool
    note: str


def question_lines(db: Database, run_id: str, ids: Sequence[str]) -> dict[str, QuestionLine]:
    marks = ",".join("?" * len(ids))
    query = f"SELECT id, text, gold, flagged, note FROM question WHERE run_id = ? AND id IN ({marks})"
    return {row[0]: QuestionLine(*row[1:]) for row in db.rows(query, [run_id, *ids])}


def flagged_ids(db: Database, run_id: str) -> set[str]:
    return {row[0] for row in db.rows("SELECT id FROM question WHERE run_id = ? AND flagged", [run_id])}


def ids_with_text(db: Database, run_id: str, text: str) -> set[str]:
    """Find the questions whose id, text, gold or note holds `text`, ignoring case in any script."""
    wanted = text.strip().casefold()
    rows = db.rows("SELECT id, text, gold, note FROM question WHERE run_id = ?", [run_id])
    return {row[0] for row in rows if wanted in "\n".join(row).casefold()}
