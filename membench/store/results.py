"""Reads what a run has stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from membench.records import Question
from membench.store.changes import ResultKey, StoredHit, unpack
from membench.store.database import Database
from membench.store.tables import (
    Blob,
    JudgingPass,
    Memory,
    QuestionRow,
    Result,
    Review,
    Run,
    UsageRow,
    Verdict,
)


@dataclass(frozen=True)
class ResultDetail:
    """Everything stored about one system's result for one question."""

    result: Result
    hits: list[StoredHit]
    prompt: str | None  # Exactly as it was sent.
    reply: str | None  # The reader's raw reply.
    steps: list[dict[str, Any]]  # An agentic reader's searches.
    verdicts: list[Verdict]
    review: Review | None

    def hits_worth_showing(self, first: int) -> list[tuple[int, StoredHit]]:
        """Return the first hits, the evidence and any leaks, with their ranks."""
        ranked = enumerate(self.hits, 1)
        return [(rank, hit) for rank, hit in ranked if rank <= first or hit["gold"] or hit.get("leak")][
            : 2 * first
        ]


def as_question(row: QuestionRow) -> Question:
    return _question(row.id, row.text, row.category, row.gold, record=row.record)


def stored_questions(db: Database, run_id: str) -> list[Question]:
    """Return a run's questions in order, without reading the excerpts and notes of their rows."""
    query = "SELECT id, text, category, gold, record FROM question WHERE run_id = ? ORDER BY position"
    return [_question(*row[:4], record=json.loads(row[4])) for row in db.rows(query, [run_id])]


def _question(*fields: Any, record: dict[str, Any]) -> Question:
    rest: dict[str, Any] = {
        name: tuple(each) if isinstance(each, list) else each for name, each in record.items()
    }
    return Question(*fields, **rest)


def get_question(db: Database, run_id: str, question_id: str) -> QuestionRow | None:
    with db.read() as session:
        return session.get(QuestionRow, (run_id, question_id))


def list_questions(db: Database, run_id: str) -> list[QuestionRow]:
    query = select(QuestionRow).where(QuestionRow.run_id == run_id).order_by(col(QuestionRow.position))
    with db.read() as session:
        return list(session.exec(query))


def list_answers(db: Database, run_id: str) -> list[tuple[str, int, str, str]]:
    """Return the system, repeat, question id and answer of each finished result."""
    columns = "system, repeat, question_id, coalesce(answer, '')"
    return db.rows(f"SELECT {columns} FROM result WHERE run_id = ? AND status = 'done'", [run_id])


def systems_with_results(db: Database, run_id: str) -> set[str]:
    """Return the systems that have given hits or an answer for at least one question."""
    query = "SELECT DISTINCT system FROM result WHERE run_id = ? AND (status = 'done' OR hits_key NOT NULL)"
    return {name for (name,) in db.rows(query, [run_id])}


def list_passes(db: Database, run_id: str) -> list[JudgingPass]:
    """Return a run's judging passes in order, without those that were discarded."""
    query = select(JudgingPass).filter_by(run_id=run_id, discarded=None).order_by(col(JudgingPass.number))
    with db.read() as session:
        return list(session.exec(query))


def discarded_checks_usd(db: Database, run_id: str) -> float:
    """Return what the run is known to have paid to check the judges of passes that were then discarded."""
    cost = "total(json_extract(judge_check, '$.cost_usd'))"
    query = f"SELECT {cost} FROM judging_pass WHERE run_id = ? AND discarded NOT NULL"
    return float(db.rows(query, [run_id])[0][0])


def list_usage(db: Database, run_id: str) -> list[UsageRow]:
    with db.read() as session:
        return list(session.exec(select(UsageRow).where(UsageRow.run_id == run_id)))


def list_ingestions(db: Database, run: Run, *, borrowed: bool = False) -> list[Memory]:
    """Return the run's attempts at ingestion, oldest first. `borrowed` adds those of runs it extends."""
    owners = {run.id, run.memories_of, *(run.plan.borrows_from if borrowed else ())}
    query = select(Memory).where(col(Memory.run_id).in_(owners))
    with db.read() as session:
        return list(session.exec(query.order_by(col(Memory.created_at))))


def read_blob(db: Database, run_id: str, key: str | None) -> Any:
    with db.read() as session:
        return _blob(session, run_id, key)


def get_detail(db: Database, key: ResultKey) -> ResultDetail | None:
    with db.read() as session:
        result = session.get(Result, key)
        if result is None:
            return None
        trace = _blob(session, key.run_id, result.trace_key) or {}
        parts: Sequence[str] | None = trace.get("prompt_parts")
        context = _blob(session, key.run_id, result.context_key) or ""
        passes = session.exec(select(JudgingPass.number).filter_by(run_id=key.run_id, discarded=None)).all()
        verdicts = [session.get(Verdict, (key.run_id, number, *key[1:])) for number in sorted(passes)]
        return ResultDetail(
            result=result,
            hits=_blob(session, key.run_id, result.hits_key) or [],
            prompt=None if parts is None else context.join(parts),
            reply=trace.get("reply"),
            steps=trace.get("steps", []),
            verdicts=[verdict for verdict in verdicts if verdict is not None],
            review=session.get(Review, key),
        )


def _blob(session: Session, run_id: str, key: str | None) -> Any:
    blob = session.get(Blob, (run_id, key)) if key else None
    return unpack(blob.data) if blob else None
