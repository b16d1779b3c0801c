"""Reads how long the steps of this home's latest runs took, without changing the database."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from membench.store.database import read_only

_RUNS = 30
_LATEST = "SELECT id, plan_json FROM run WHERE kind = 'bake-off' ORDER BY created_at DESC LIMIT ?"
_QUESTIONS = "SELECT system, avg(search_s), avg(answer_s) FROM result WHERE run_id = ? GROUP BY system"
_INGESTIONS = """
    SELECT system, sum(write_s) / sum(history_tokens) FROM memory
    WHERE run_id = ? AND write_s IS NOT NULL AND warnings NOT LIKE '%latency is understated%' GROUP BY system
"""


@dataclass(frozen=True)
class Timing:
    """One system's mean times in one run. None where nothing was timed, as when replies were reused."""

    adapter: str
    options: dict[str, Any]
    answers_itself: bool
    reader: dict[str, Any] | None
    ingest_s_per_token: float | None
    search_s: float | None
    answer_s: float | None


def latest_timings(database: Path) -> list[Timing]:
    """Return the latest runs' timings, newest first, or none if the database cannot be read."""
    try:
        with read_only(database) as connection:
            runs = connection.execute(_LATEST, (_RUNS,)).fetchall()
            return [one for run_id, plan in runs for one in _of_run(connection, run_id, json.loads(plan))]
    except sqlite3.Error:
        return []


def _of_run(connection: sqlite3.Connection, run_id: str, plan: dict[str, Any]) -> list[Timing]:
    ingestions = dict(connection.execute(_INGESTIONS, (run_id,)))
    systems = {system["name"]: system for system in plan["systems"]}
    return [
        Timing(
            system["adapter"],
            system["options"],
            system["answers_itself"],
            plan["reader"],
            ingestions.get(name),
            search_s,
            answer_s,
        )
        for name, search_s, answer_s in connection.execute(_QUESTIONS, (run_id,))
        if (system := systems.get(name))
    ]
