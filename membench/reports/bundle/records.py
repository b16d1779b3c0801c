"""Defines format 1 of a bundle. Fields may be added with a default, but never renamed or removed.

A bundle is gzipped JSON Lines. Each line is `{KIND: RECORD}`: first `bundle`, then the kinds in the order of
`KINDS`, and last `end`. These records are the format, and the tables are not: where a table changes, the
writer and the reader translate.
"""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, field_validator
from sqlmodel import SQLModel

from membench.records import Granularity, Phase
from membench.reports.audit_model import SystemAudit
from membench.reports.model import JudgeCheck
from membench.scoring.report_card import ReportCard
from membench.spec import JudgeSpec
from membench.store import tables
from membench.store.plan import RunPlan

FORMAT = 1
SUFFIX = ".membench"
MOST_LINE_BYTES = 64_000_000
MOST_LINES = 5_000_000
MOST_OF_EACH = 200  # Systems, judging passes and names of scores, each of which costs a column for every row.

Count = Annotated[int, Field(ge=0, le=10**12)]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Moment = Annotated[float, Field(ge=86_400, le=10**10)]
PassNumber = Annotated[int, Field(ge=1, le=MOST_OF_EACH)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Header(Record):
    format: Literal[1]
    written_by: str
    id: str
    kind: Literal["bake-off", "answers"]
    name: str | None
    note: str
    created_at: Moment
    state: Literal["paused", "finished", "cancelled", "interrupted", "failed"]
    stop_reason: str | None
    unsettled_usd: Amount
    ingested_by: str | None
    passed_on: bool  # Its writer had imported it too.
    spec: dict[str, Any]
    plan: RunPlan
    audits: dict[str, SystemAudit]  # By system.
    report_cards: dict[int, list[ReportCard]]  # By pass, the newest first.

    @field_validator("plan")
    @classmethod
    def _names_its_reader(cls, plan: RunPlan) -> RunPlan:
        """The list of all runs shows the reader, so a flaw here would reach beyond this run."""
        if plan.reader is not None and not isinstance(plan.reader.get("model"), str):
            raise ValueError("its reader has no model")
        return plan


class _Asked(Record):
    evidence: list[str] = []
    evidence_sessions: list[str] = []
    outdated: list[str] = []
    asked_at: str | None = None
    unanswerable: bool = False
    segments: dict[str, str] = {}
    details: dict[str, Any] = {}


class _ExcerptTurn(Record):
    id: str
    speaker: str
    text: str
    date: str | None
    session: str
    gold: bool


class Question(Record):
    id: str
    position: Count
    case_id: str
    category: str
    text: str
    gold: str
    erratum: str | None
    flagged: bool
    note: str
    record: _Asked
    excerpt: list[_ExcerptTurn]


class _Hit(Record):
    text: str
    source_ids: list[str]
    score: float | None
    date: str | None
    gold: bool
    cut: Literal["k", "budget"] | None
    shortened: bool
    leak: bool = False
    uncredited: Count = 0


class _Step(Record):
    query: str
    hits: Count
    reply: str | None


class _Trace(Record):
    prompt_parts: Annotated[list[str], Field(max_length=10_000)] | None = None
    reply: str | None = None
    steps: list[_Step] = []


class Hits(Record):
    key: str
    data: list[_Hit]


class Context(Record):
    key: str
    data: str


class Trace(Record):
    key: str
    data: _Trace


class Packed(Record):
    """Stands for a record of hits, a context or a trace in a large bundle, where packing anew is too slow."""

    key: str
    packed: Base64Bytes  # Its `data` as JSON, compressed by zlib.


class _OfAnAnswer(Record):
    system: str
    repeat: Count
    question_id: str


class Result(_OfAnAnswer):
    status: Literal["pending", "retrieved", "done", "error"]
    error: str | None
    error_phase: Literal["ingest", "search", "answer"] | None
    answer: str | None
    scores: dict[str, Number]
    granularity: Granularity | None
    evidence_total: Count | None
    evidence_found: Count | None
    evidence_cut: Count | None
    evidence_stored: Count | None
    outdated_served: bool
    leaks: Annotated[int, Field(ge=0, le=10**9)]
    hits_cut: Count
    context_tokens: Count | None
    found_at_tokens: Count | None
    fillable_tokens: Count | None
    search_s: Amount | None
    answer_s: Amount | None
    input_tokens: Count | None
    output_tokens: Count | None
    cost_usd: Amount | None
    truncated: bool
    updated_at: Moment | None
    hits_key: str | None
    context_key: str | None
    trace_key: str | None


class Pass(Record):
    number: PassNumber
    source: Literal["judge", "official", "imported"]
    judge_json: JudgeSpec
    endpoint: str | None
    prompts: dict[str, str]
    judge_check: JudgeCheck | None
    discarded: str | None
    created_at: Moment


class _Vote(Record):
    model_config = ConfigDict(extra="allow")
    judge: str
    item: str | None
    swapped: bool
    reply: str | None


class Verdict(_OfAnAnswer):
    pass_number: PassNumber
    verdict: Literal["correct", "wrong", "unjudged"]
    split: bool
    scores: dict[str, Number]
    error: str | None
    cost_usd: Amount | None
    items: list[tuple[str, Number]]
    votes: list[_Vote]


class Review(_OfAnAnswer):
    label: Literal["correct", "wrong"]
    blind: bool
    overrides: bool
    note: str
    created_at: Moment


class Ingestion(Record):
    """The figures of one attempt to ingest, without anything that locates the memory."""

    system: str
    case_id: str
    repeat: Count
    status: Literal["ingesting", "failed", "ready", "discarded"]
    turns: Count
    history_tokens: Count
    stored_items: Count | None
    write_s: Amount | None
    error: str | None
    warnings: list[str]
    created_at: Moment


class _Turn(Record):
    id: str
    speaker: str
    role: str
    text: str
    date: str | None = None


class _Session(Record):
    id: str
    date: str | None
    turns: list[_Turn]


class Conversation(Record):
    case_id: str
    turns: Count
    data: list[_Session] | None


class Listing(Record):
    system: str
    case_id: str
    repeat: Count
    memories: Count
    tokens: Count
    history_tokens: Count
    unsupported: Count
    duplicate: Count
    verbatim: bool
    # Of each memory: its text, sources, date, unsaid words, and the place of an earlier copy.
    data: list[tuple[str, list[str], str | None, list[str], Count | None]] | None


class _Quote(Record):
    part: str
    label: str
    text: str


class Opinion(Record):
    system: str
    repeat: Count
    case_id: str
    kind: Literal["failure", "flagged", "sampled"]
    subject: str
    model: str
    finding: str
    reason: str
    quotes: list[_Quote]


class Usage(Record):
    system: str
    phase: Phase
    model: str
    calls: Count
    cached_calls: Count
    unpriced_calls: Count
    estimated_calls: Count
    input_tokens: Count
    output_tokens: Count
    cost_usd: Amount
    discounted_tokens: Count
    saved_usd: Number | None
    list_tokens: Count | None


class Kind(NamedTuple):
    record: type[Record]
    table: type[SQLModel]  # Its column `data`, if it has one, holds compressed JSON.


# A record may refer only to kinds that come before its own.
KINDS = {
    "question": Kind(Question, tables.QuestionRow),
    "hits": Kind(Hits, tables.Blob),
    "context": Kind(Context, tables.Blob),
    "trace": Kind(Trace, tables.Blob),
    "result": Kind(Result, tables.Result),
    "pass": Kind(Pass, tables.JudgingPass),
    "verdict": Kind(Verdict, tables.Verdict),
    "review": Kind(Review, tables.Review),
    "ingestion": Kind(Ingestion, tables.Memory),
    "conversation": Kind(Conversation, tables.ConversationRow),
    "listing": Kind(Listing, tables.ListingRow),
    "opinion": Kind(Opinion, tables.Opinion),
    "usage": Kind(Usage, tables.UsageRow),
}
BLOBS = [kind for kind, (_, table) in KINDS.items() if table is tables.Blob]
