"""Defines the database tables. A change here needs a new migration in `migrations/versions`."""

import time
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, Relationship, SQLModel

from membench.spec import JudgeSpec, RunSpec
from membench.store.plan import Origin, RunPlan


def _json(**options: Any) -> Any:
    return Field(sa_type=JSON, **options)


def _run_key() -> Any:
    return Field(foreign_key="run.id", ondelete="CASCADE", primary_key=True)


def _its_job(table: str) -> Any:
    joining = {"primaryjoin": f"foreign({table}.id) == Job.id", "lazy": "joined", "viewonly": True}
    return Relationship(sa_relationship_kwargs=joining)


class Job(SQLModel, table=True):
    """Work that may call a model. A run or an audit has the same id as its job."""

    id: str = Field(primary_key=True)
    kind: str  # A `JobKind`.
    title: str = ""  # What it is about. A run has a name instead.
    resume_key: str | None = None  # Until it finishes, a start with the same inputs carries it on.
    files: list[str] = _json(default_factory=list)
    findings: dict[str, Any] = _json(default_factory=dict)  # Of the doctor: each system's checks.
    state: str = "queued"
    stop_reason: str | None = None
    cancel_requested: bool = False
    task: str = ""  # What it is doing, of which `done` out of `total` steps are over.
    done: int = 0
    total: int | None = None
    cap_usd: float | None = None
    spent_usd: float = 0.0
    unsettled_usd: float = 0.0  # The worst case of calls that were reserved, but whose cost was never booked.
    unpriced_calls: int = 0  # While above 0, `spent_usd` is only a floor.
    created_at: float = Field(default_factory=time.time)
    started_at: float | None = None  # Of the latest start or resume.
    heartbeat_at: float | None = None
    finished_at: float | None = None


class Run(SQLModel, table=True):
    id: str = Field(primary_key=True)
    job: Job = _its_job("Run")
    kind: str = "bake-off"  # Or "answers", for answers made elsewhere.
    name: str | None = None
    note: str = ""
    created_at: float = Field(default_factory=time.time)
    revision: int = 0  # Grows with every write, so readers know when to reload.
    memories_of: str  # The run that ingested: itself, unless it is eval-only or part of a sweep.
    spec_json: dict[str, Any] = _json()
    plan_json: dict[str, Any] = _json()

    @property
    def state(self) -> str:
        return self.job.state

    @property
    def stop_reason(self) -> str | None:
        return self.job.stop_reason

    @property
    def spec(self) -> RunSpec:
        return RunSpec(**self.spec_json)

    @property
    def plan(self) -> RunPlan:
        return RunPlan.model_validate(self.plan_json)

    @property
    def imported(self) -> Origin | None:
        stated = self.plan_json.get("imported")
        return Origin.model_validate(stated) if stated else None

    @property
    def began_at(self) -> float:
        """When the run began. For an imported run, `created_at` is instead the time of the import."""
        return origin.created_at if (origin := self.imported) else self.created_at

    @property
    def ingested_by(self) -> str | None:
        """The other run that paid for its memories, if one did."""
        if origin := self.imported:
            return origin.ingested_by
        return None if self.memories_of == self.id else self.memories_of

    @property
    def unsettled_usd(self) -> float:
        return self.job.unsettled_usd + (origin.unsettled_usd if (origin := self.imported) else 0.0)

    def has_imported_pass(self, number: int | None) -> bool:
        """Whether this judging pass came in a bundle. Its judge is then never called."""
        return (origin := self.imported) is not None and (number or 0) <= origin.last_pass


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
    found_at_tokens: int | None = None  # The smallest of the curve's sizes that would show the evidence.
    fillable_tokens: int | None = None  # How far along the curve its hits speak for.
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
    judge_check: dict[str, Any] | None = _json(default=None)  # A scorecard's `JudgeCheck`.
    check_key: str | None = None  # Later passes with the same key reuse the check.
    extra: bool = False  # It was added to a finished, judged run, which stays finished however it ends.
    stop_reason: str | None = None  # Of an extra pass that was stopped.
    discarded: str | None = None  # What the scorecard says in its place.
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


class ConversationRow(SQLModel, table=True):
    """A case's history, kept once for all the systems of a run."""

    __tablename__ = "conversation"
    run_id: str = _run_key()
    case_id: str = Field(primary_key=True)
    turns: int  # In the whole history, of which `data` may hold only the start.
    data: bytes | None = None  # Compressed JSON: a list of `records.Session`. None past the run's size limit.


class ListingRow(SQLModel, table=True):
    """What one system listed as its memories of one case, after ingestion. The counts cover them all."""

    __tablename__ = "listing"
    run_id: str = _run_key()
    system: str = Field(primary_key=True)
    case_id: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    memories: int
    tokens: int
    history_tokens: int
    unsupported: int
    duplicate: int
    verbatim: bool  # The memories are the conversation's turns, so `data` is None.
    data: bytes | None = None  # Compressed JSON: a list of `StoredMemory`. None past the run's size limit.


class Opinion(SQLModel, table=True):
    """What a model made of one failure or one memory. No score depends on it."""

    run_id: str = _run_key()
    system: str = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    case_id: str = Field(primary_key=True)
    kind: str = Field(primary_key=True)  # "failure", or for a memory "flagged" or "sampled".
    subject: str = Field(primary_key=True)  # The question's id, or the memory's text.
    model: str
    request_key: str  # A hash of the model, its options and all that it was shown.
    finding: str
    reason: str
    quotes: list[dict[str, str]] = _json(default_factory=list)  # Each has a part, a label and a text.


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
    saved_usd: float | None = None  # By any cache. None when unknown.
    list_tokens: int | None = None  # Sent and made, had no reply been reused. None when unknown.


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
    job: Job = _its_job("AuditRow")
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
