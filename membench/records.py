"""The plain records that flow from a benchmark, through a memory system, to the store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict

Outcome = Literal["correct", "wrong", "error", "unjudged", "pending"]
Basis = Literal["judge", "evidence", "lexical"]  # What decides an outcome.
FoundTest = Literal["content", "ids"]  # How evidence was looked for. Runs before 0.3 went by ids.
JobKind = Literal["run", "audit", "draft", "report card", "doctor", "explanation", "repair"]
JobState = Literal["queued", "running", "paused", "finished", "cancelled", "interrupted", "failed"]
RaceEnding = Literal["one_left", "within_margin", "no_more_data"]
Phase = Literal["ingest", "search", "answer", "judge"]
Role = Literal["contender", "control"]
# What hits name: one turn each; a batch of turns or a session; or nothing.
Granularity = Literal["turn", "session", "none"]
# Called with what is being done, how much is done, and the total when it is known.
Progress = Callable[[str, int, int | None], None]


class Turn(TypedDict):
    """One message. `role` is "user" or "assistant"; `speaker` is the name to show."""

    id: str
    speaker: str
    role: str
    text: str
    date: NotRequired[str]  # ISO 8601, where the data dates it later than its session. No system sees it.


class Session(TypedDict):
    """One continuous part of a conversation. `date` is ISO 8601, or None where the data has none."""

    id: str
    date: str | None
    turns: list[Turn]


@dataclass(frozen=True)
class Query:
    """A question as a memory system sees it. `asked_at` is ISO 8601, or None."""

    text: str
    k: int = 10
    asked_at: str | None = None


@dataclass(frozen=True)
class Hit:
    """One retrieved memory. `source_ids` names the turns or sessions it came from."""

    text: str
    source_ids: Sequence[str] = ()
    score: float | None = None
    date: str | None = None


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    category: str
    gold: str
    evidence: tuple[str, ...] = ()  # Ids of the turns that hold the answer.
    evidence_sessions: tuple[str, ...] = ()  # Only where the data names sessions apart from turns.
    outdated: tuple[str, ...] = ()  # Ids of the turns that state a superseded value.
    asked_at: str | None = None
    unanswerable: bool = False  # The right answer is to decline; left out of retrieval metrics.
    segments: Mapping[str, str] = field(default_factory=dict)  # Such as {"plan": "team"}.
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON that the benchmark's rules need.


@dataclass(frozen=True)
class Case:
    """One history, in time order, and the questions about it. Turn and session ids are unique in it."""

    id: str
    sessions: list[Session]
    questions: list[Question]

    @cached_property
    def session_of_turn(self) -> dict[str, str]:
        return {turn["id"]: session["id"] for session in self.sessions for turn in session["turns"]}


@dataclass(frozen=True)
class Retrieval:
    """The hits a reader was shown, best first, under the data set's own ids."""

    hits: list[Hit]
    granularity: Granularity
    turns: list[str]  # The turn of each hit; empty unless the granularity is "turn".
    sessions: list[tuple[str, ...]]  # The sessions of each hit; empty if the granularity is "none".
    k: int = 10  # The most hits that were asked for.


@dataclass(frozen=True)
class Usage:
    """Metered model calls. `cost_usd` is None when the price is unknown."""

    system: str
    phase: Phase
    model: str
    calls: int = 0  # Paid calls; a cached reply counts under `cached_calls` only.
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    estimated: bool = False  # The server gave no usage, so the tokens are our estimate.
    discounted_tokens: int = 0  # Input tokens that the provider served from its prompt cache.
    saved_usd: float | None = 0.0  # By any cache, ours or the provider's. None when the price is unknown.
    list_tokens: int = 0  # Sent and made, had no reply been reused.
    served_model: str = ""  # The model that the reply names, if it names one. `model` was asked for.


@dataclass(frozen=True, order=True)
class ServedModel:
    """A model that answered, by the name in its replies, and the model that was asked for."""

    phase: Phase
    asked: str
    served: str


@dataclass(frozen=True)
class ProcessUsage:
    """What a memory system's own process used, with the programs that it started."""

    cpu_s: float = 0.0
    peak_memory_mb: float = 0.0
    deaths: int = 0  # Crashes and time-outs that ended the process.

    def __add__(self, other: "ProcessUsage") -> "ProcessUsage":
        peak = max(self.peak_memory_mb, other.peak_memory_mb)
        return ProcessUsage(self.cpu_s + other.cpu_s, peak, self.deaths + other.deaths)


def moment(iso: str) -> datetime:
    """Parses an ISO date. One with no zone is read as UTC, so that the machine's own zone cannot move it."""
    parsed = datetime.fromisoformat(iso)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def is_after(date: str | None, asked_at: str | None) -> bool:
    """Whether `date` is later than `asked_at`. A question with no time of day is asked as its day ends."""
    if not (date and asked_at):
        return False
    said, asked = moment(date), moment(asked_at)
    return said.date() > asked.date() if asked.time() == time.min else said > asked


def ignore_progress(task: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller that shows none."""
