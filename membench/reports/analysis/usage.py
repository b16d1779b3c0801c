"""Totals each system's cost and ingestion reports, which are not in the question rows."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from membench.records import Phase
from membench.reports.analysis.summary import distribution
from membench.reports.model import PhaseUsage, Stored, Written
from membench.store.database import Database
from membench.store.plan import SystemPlan
from membench.store.tables import Run

_TOTALS = (
    *("calls", "cached_calls", "unpriced_calls", "estimated_calls"),
    *("input_tokens", "output_tokens", "discounted_tokens"),
)
# A run on kept memories is charged with the ingestion it stands on, or it would look cheaper than it is.
_USAGE = f"""
SELECT phase, sum(cost_usd), CASE WHEN count(saved_usd) = count(*) THEN sum(saved_usd) END,
       CASE WHEN count(list_tokens) = count(*) THEN sum(list_tokens) END,
       {", ".join(f"sum({name})" for name in _TOTALS)} FROM usage
WHERE system = ? AND (run_id = ? OR (run_id = ? AND phase = 'ingest')) GROUP BY phase
"""
_MEMORIES = "SELECT status, write_s, warnings FROM memory WHERE system = ? AND run_id IN (?, ?)"
_WRITTEN = """
SELECT sum(turns), CASE WHEN count(stored_items) = count(*) THEN sum(stored_items) END FROM memory
WHERE system = ? AND run_id IN (?, ?) AND status IN ('ready', 'discarded')
"""
_STORED = ("memories", "tokens", "history_tokens", "unsupported", "duplicate")
_LISTINGS = f"""
SELECT count(*), {", ".join(f"sum({name})" for name in _STORED)} FROM listing WHERE run_id = ? AND system = ?
"""
_MOST_WARNINGS = 10


def metered(db: Database, run: Run, system: SystemPlan) -> dict[str, Any]:
    """Read a system's costs, write times, listings and warnings, as fields of `model.System`."""
    keys = [system.name, run.id, run.memories_of]
    memories = db.rows(_MEMORIES, keys)
    booked = {phase: rest for phase, *rest in db.rows(_USAGE, keys)}
    hidden = _hidden_phases(run, system)
    if run.ingested_by and not memories:
        hidden.add("ingest")  # The run that ingested has been deleted.
    usage = {}
    for phase in get_args(Phase):
        if phase in booked or phase in hidden:
            cost, saved, tokens, *totals = booked.get(phase, [0] * (3 + len(_TOTALS)))
            counts = dict(zip(_TOTALS, totals, strict=True))
            unknown = phase in hidden or counts["unpriced_calls"]
            usage[phase] = PhaseUsage(
                cost_usd=None if unknown else cost,
                list_cost_usd=None if unknown or saved is None else cost + saved,
                metered_list_usd=None if saved is None else cost + saved,
                unlisted_usd=max(0.0, -(saved or 0.0)),
                list_tokens=tokens,
                known_cost_usd=cost,
                hidden=phase in hidden,
                **counts,
            )
    ready = [memory for memory in memories if memory[0] in ("ready", "discarded")]
    write = distribution(np.array([write_s for _, write_s, _ in ready], dtype=float))
    messages, items = db.rows(_WRITTEN, keys)[0]
    listings, *sums = db.rows(_LISTINGS, [run.id, system.name])[0]
    process = run.plan.processes.get(system.name)
    return {
        "peak_memory_mb": process and process.peak_memory_mb,
        "cpu_s": process and process.cpu_s,
        "process_deaths": process.deaths if process else 0,
        "usage": usage,
        "written": Written(messages=messages, items=items) if messages else None,
        "stored": Stored(listings=listings, **dict(zip(_STORED, sums, strict=True))) if listings else None,
        "cost_usd": own_cost(usage),
        "list_cost_usd": own_list_cost(usage),
        "latency": {"write": write} if write else {},
        "warnings": [
            *_death_warnings(process.deaths if process else 0),
            *_warnings(Counter(text for *_, texts in ready for text in json.loads(texts))),
        ],
    }


def own_cost(usage: Mapping[str, PhaseUsage]) -> float | None:
    """Add up what a system spent, without the judge, which is the cost of the test and not its own."""
    return _total([used.cost_usd for phase, used in usage.items() if phase != "judge"])


def own_list_cost(usage: Mapping[str, PhaseUsage]) -> float | None:
    """Add up a system's cost had nothing been cached, since any cache favours whoever asks second."""
    return _total([used.list_cost_usd for phase, used in usage.items() if phase != "judge"])


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs))


def _hidden_phases(run: Run, system: SystemPlan) -> set[str]:
    """Name the phases in which a vendor, the user's code or another harness may call models unseen."""
    if run.kind == "answers":
        return {"answer"}
    if not system.unmetered:
        return set()
    return {"ingest", "answer" if system.answers_itself else "search"}


def _death_warnings(deaths: int) -> list[str]:
    times = "once" if deaths == 1 else f"{deaths:,} times"
    return [f"Its process crashed or was ended for a time-out {times}."] if deaths else []


def _warnings(counts: Counter[str]) -> list[str]:
    shown = [text if n == 1 else f"{text} ({n:,} times)" for text, n in counts.most_common(_MOST_WARNINGS)]
    if len(counts) > len(shown):
        shown.append(f"{len(counts) - len(shown):,} further warnings are in the run's log.")
    return shown
