"""Defines the database tables. A change here needs a new migration in `migrations/versions`."""

import time
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel

from membench.spec import JudgeSpec, RunSpec
from membench.store.plan import RunPlan


def _json(**options: Any) -> Any:
    return Field(sa_type=JSON, **options)


def _run_key() -> Any:
    return Field(foreign_key="run.id", ondelete="CASCADE", primary_key=True)


class Run(SQLModel, table=True):
    id: str = Field(primary_key=True)
    kind: str = "bake-off"  # Or "answers", for answers made elsewhere.
    name: str | None = None
    note: str = ""
    state: str = "queued"
    stop_reason: str | None = None
    cancel_requested: bool = False
    created_at: float = Field(default_factory=time.time)
    started_at: float | None = None  # Of the latest start or resume.
    heartbeat_at: float | None = None
    finished_at: float | None = None
    revision: int = 0  # Grows with every write, so readers know when to reload.
    unsettled_usd: float = 0.0  # The worst case of calls that were reserved, but whose cost was never booked.
    memories_of: str  # The run that ingested: itself, unless it is eval-only or part of a sweep.
    spec_json: dict[str, Any] = _json()
    plan_json: dict[str, Any] = _json()

    @property
    def spec(self) -> RunSpec:
        return RunSpec(**self.spec_json)

    @property
    def plan(self) -> RunPlan:
        return RunPlan.model_validate(self.plan_json)


class QuestionRow(SQLModel, table=True):
    __tablename__ = "question"
    run_id: str = _run_key()
    id: str = Field(primary_key=True)
    position: int
    case_id: str
    category: str
    text: str
    gold: str
    erratum: str | None = None  # What is wrong with the gold, by the loaded errata.
    flagged: bool = False
    note: str = ""
    record: dict[str, Any] = _json()  # The other fields of `records.Question`.
    # The gold turns and their neighbours: id, speaker, text, date, session, gold.
    excerpt: list[dict[str, Any]] = _json(default_factory=list)


class Result(SQLModel, table=True):
    """What one system did with one question. Outcomes are derived from it, never stored."""

    run_id: str = _run_key()
    system: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    question_id: str = Field(primary_key=True)
    status: str = "pending"  # Then "retrieved" while it awaits the reader; at last "done" or "error".
    error: str | None = None
    error_phase: str | None = None
    answer: str | None = None
    scores: dict[str, float] = _json(default_factory=dict)
    granularity: str | None = None  # None when nothing was retrieved.
    # Gold turns, or gold sessions where hits or data are no finer. None when it cannot be known.
    evidence_total: int | None = None
    evidence_found: int | None = None
    evidence_cut: int | None = None  # Among the top k, but over the context budget.
    evidence_stored: int | None = None  # Known only where the system lists its memories.
    outdated_served: bool = False
    leaks: int = 0  # Hits from another case, or 1 for a system's own answer that quotes one.
    hits_cut: int = 0  # Dropped or shortened for k or the context budget.
    context_tokens: int | None = None
    search_s: float | None = None
    answer_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    truncated: bool = False  # The reader ran out of tokens.
    updated_at: float | None = None
    hits_key: str | None = None
    context_key: str | None = None
    trace_key: str | None = None


class Blob(SQLModel, table=True):
    """Compressed JSON by its hash, so that a whole history is stored once, not once a question."""

    run_id: str = _run_key()
    key: str = Field(primary_key=True)
    data: bytes


class JudgingPass(SQLModel, table=True):
    __tablename__ = "judging_pass"
    run_id: str = _run_key()
    number: int = Field(primary_key=True)
    source: str = "judge"  # Or "official", for verdicts imported from a benchmark's own scorer.
    judge_json: dict[str, Any] = _json()
    endpoint: str | None = None  # For an official pass, the imported file's name and hash.
    prompts: dict[str, str] = _json(default_factory=dict)
    created_at: float = Field(default_factory=time.time)

    @property
    def judge(self) -> JudgeSpec:
        return JudgeSpec.model_validate(self.judge_json)


class Verdict(SQLModel, table=True):
    """One pass's verdict on one answer. Only an "unjudged" row is ever replaced."""

    run_id: str = _run_key()
    pass_number: int = Field(primary_key=True)
    system: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    question_id: str = Field(primary_key=True)
    verdict: str
    split: bool = False  # The judges, or the two directions of a double check, disagreed.
    scores: dict[str, float] = _json(default_factory=dict)
    error: str | None = None
    cost_usd: float | None = None
    items: list[Any] = _json(default_factory=list)
    votes: list[dict[str, Any]] = _json(default_factory=list)


class Memory(SQLModel, table=True):
    """One attempt at ingesting one case. It is recorded before the system is touched."""

    namespace: str = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id", ondelete="CASCADE", index=True)
    system: str
    case_id: str
    repeat: int
    status: str = "ingesting"  # Then "failed", or "ready" and, once its removal begins, "discarded".
    removed: bool = False  # Its folder and remote resources are gone.
    remote: bool = False
    state: dict[str, Any] = _json(default_factory=dict)
    id_tag: str = ""  # Makes its opaque ids unique. Empty where 0.1.0 ingested it.
    turns: int = 0
    history_tokens: int = 0
    stored_items: int | None = None  # Known only where the system lists its memories.
    write_s: float | None = None
    error: str | None = None
    warnings: list[str] = _json(default_factory=list)
    created_at: float = Field(default_factory=time.time)


class UsageRow(SQLModel, table=True):
    __tablename__ = "usage"
    run_id: str = _run_key()
    system: str = Field(primary_key=True)
    phase: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    calls: int = 0
    cached_calls: int = 0
    unpriced_calls: int = 0  # While above 0, `cost_usd` is only a floor.
    estimated_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    discounted_tokens: int = 0
    saved_usd: float | None = None  # By reused replies. None when unknown.


class Review(SQLModel, table=True):
    """The user's own label, kept beside the judge's verdict."""

    run_id: str = _run_key()
    system: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    question_id: str = Field(primary_key=True)
    label: str  # "correct" or "wrong".
    blind: bool
    overrides: bool = False  # It replaces the judge's verdict in the figures.
    note: str = ""
    created_at: float = Field(default_factory=time.time)


class ReportCardRow(SQLModel, table=True):
    __tablename__ = "report_card"
    id: int | None = Field(default=None, primary_key=True)
    benchmark: str
    judge_json: dict[str, Any] = _json()
    card: dict[str, Any] = _json()
    created_at: float = Field(default_factory=time.time)


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit"
    id: str = Field(primary_key=True)
    state: str = "running"
    task: str = ""  # What it is doing.
    cancel_requested: bool = False
    document: dict[str, Any] = _json(default_factory=dict)  # An `Audit`.
    created_at: float = Field(default_factory=time.time)


class ImportedScorecard(SQLModel, table=True):
    __tablename__ = "imported_scorecard"
    id: str = Field(primary_key=True)
    name: str
    created_at: float = Field(default_factory=time.time)
    document: bytes  # The file as it came, compressed.


# The metadata is shared with any adapter that uses SQLModel, so it may hold other tables too.
TABLES = [
    SQLModel.metadata.tables[str(model.__tablename__)]
    for model in SQLModel.__subclasses__()
    if model.__module__ == __name__
]
