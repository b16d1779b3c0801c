"""Copies a run's results into the run that extends it, so that neither depends on the other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, SQLModel

from membench.store.database import Database
from membench.store.plan import RunPlan
from membench.store.results import list_ingestions
from membench.store.runs import touch
from membench.store.tables import JudgingPass, Memory, Run

# What the old run paid for is booked like a cached reply: it costs nothing, and keeps its list cost.
_USAGE = """
INSERT INTO usage (run_id, system, phase, model, calls, cached_calls, unpriced_calls, estimated_calls,
                   input_tokens, output_tokens, cost_usd, discounted_tokens, saved_usd, list_tokens)
SELECT :new, system, phase, model, 0, round(:share * sum(calls + cached_calls)), 0, 0, 0, 0, 0, 0,
       CASE WHEN count(saved_usd) = count(*) AND NOT sum(unpriced_calls)
            THEN :share * sum(cost_usd + saved_usd) END,
       CASE WHEN count(list_tokens) = count(*) THEN round(:share * sum(list_tokens)) END
FROM usage WHERE system = :system AND {} GROUP BY phase, model
"""
_ANNOTATIONS = """
UPDATE question SET (gold, record, flagged, note, excerpt)
    = (old.gold, old.record, old.flagged, old.note, old.excerpt)
FROM question AS old
WHERE question.run_id = :new AND old.run_id = :old AND old.id = question.id
"""
_INGESTING, _ASKING = (
    "phase = 'ingest' AND run_id IN (:old, :ingester)",
    "phase != 'ingest' AND run_id = :old",
)
_FREE = "cost_usd * 0"  # Null where it was unknown.


@dataclass(frozen=True)
class Inheritance:
    """What a new run takes over from the one that it extends."""

    run: Run
    judging: JudgingPass | None  # It becomes the new run's first pass.
    # By system, case and repeat. The new ingestion replaces the old one in the system's cost and times.
    ingested_again: Collection[tuple[str, str, int]]


def take_over(db: Database, run_id: str, old: Inheritance, plan: RunPlan) -> None:
    """Fill a new run's pending rows, and store its plan, in one transaction. The caller owns both runs."""
    memories = [each for each in list_ingestions(db, old.run) if each.status in ("ready", "discarded")]
    standing = [
        each for each in memories if (each.system, each.case_id, each.repeat) not in old.ingested_again
    ]
    ids = {"new": run_id, "old": old.run.id, "ingester": old.run.memories_of}
    with db.write() as session:
        execute = session.connection().exec_driver_sql
        execute(_ANNOTATIONS, ids)
        for table in ("blob", "conversation", "listing", "review"):
            _copy(session, table, ids)
        _copy(session, "result", ids, "status = 'done'", cost_usd=_FREE)
        if judging := old.judging:
            chosen = f"pass_number = {judging.number} AND verdict != 'unjudged'"
            _copy(session, "verdict", ids, chosen, pass_number="1", cost_usd=_FREE)
            first = session.get_one(JudgingPass, (run_id, 1))
            first.judge_check = judging.judge_check and judging.judge_check | {"cost_usd": 0.0}
            first.check_key = judging.check_key
        for system in old.run.plan.systems:
            whole, part = (_tokens(each, system.name) for each in (memories, standing))
            for which, share in ((_ASKING, 1.0), (_INGESTING, part / whole if whole else 1.0)):
                if share:
                    execute(_USAGE.format(which), ids | {"system": system.name, "share": share})
        for number, memory in enumerate(standing):
            # Only the record of an ingestion: it names nothing here or on a server that is left to remove.
            gone = {"status": "discarded", "removed": True, "remote": True, "state": {}}
            own = {"run_id": run_id, "namespace": f"{run_id}-{number}"}
            session.add(Memory.model_validate(memory.model_dump() | gone | own))
        touch(session, run_id, plan_json=plan.model_dump(mode="json"))


def _tokens(memories: list[Memory], system: str) -> int:
    return sum(memory.history_tokens for memory in memories if memory.system == system)


def _copy(session: Session, table: str, ids: Mapping[str, Any], where: str = "1", **changed: str) -> None:
    """Copy the old run's rows of a table to the new run. `where` and the values of `changed` are SQL."""
    names = [column.name for column in SQLModel.metadata.tables[table].columns]
    values = ({"run_id": ":new", **changed}.get(name, name) for name in names)
    session.connection().exec_driver_sql(
        f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) "
        f"SELECT {', '.join(values)} FROM {table} WHERE run_id = :old AND {where}",
        dict(ids),
    )
