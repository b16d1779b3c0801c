"""Defines the audit document. Fields may be added to format 1, but never renamed or removed."""

from collections.abc import Callable
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_serializer

CheckName = Literal["isolation", "erase", "neighbours", "forget", "freshness", "growth", "load"]
CHECKS: tuple[CheckName, ...] = get_args(CheckName)
Result = Literal["pass", "fail", "measured", "not_verified"]
AuditState = Literal["running", "finished", "stopped", "cancelled", "interrupted"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)


class Offence(_Part):
    """One observation that fails a check."""

    what: str
    question: str | None = None
    text: str | None = Field(None, description="What the system returned, sent or kept.")
    place: str | None = Field(None, description="Where the text was, if not in a search or the listing.")

    @property
    def where(self) -> str:
        reply = f"the reply to “{self.question}”" if self.question else "its listing"
        return f"In {self.place or reply}"


class GrowthPoint(_Part):
    """The same facts, asked for in a history of one size."""

    times: int
    turns: int
    facts: int
    recall: float
    context_tokens: float = Field(description="The mean size of the context for a question.")
    p50_s: float
    p95_s: float


class LoadStep(_Part):
    """Searches sent at one rate. Each time runs from when the request was due, so queueing counts."""

    rate: float = Field(description="Requests a second.")
    requests: int
    errors: int = Field(description="Requests that failed, went unanswered or lacked the fact.")
    p50_s: float | None
    p95_s: float | None
    p99_s: float | None
    holds: bool


class CheckResult(_Part):
    """One check of one system. A figure that does not apply is absent."""

    result: Result
    detail: str
    audit_id: str | None = None
    checked_at: str | None = None
    offences: list[Offence] | None = Field(
        None, description="A sample of what failed the check, with one of each kind first."
    )
    offences_seen: int | None = Field(None, description="How many offences there were in all.")
    users: int | None = None
    planted: int | None = Field(None, description="Facts that were written.")
    verified: int | None = Field(None, description="Planted facts that were shown to be there beforehand.")
    leaks: int | None = Field(None, description="isolation: replies that held another user's fact.")
    remaining: int | None = Field(None, description="erase, forget: facts still served afterwards.")
    sent_to_models: int | None = Field(None, description="erase: deleted facts in later model requests.")
    kept: int | None = Field(None, description="erase: deleted facts in live SQLite rows or in text files.")
    lost: int | None = Field(None, description="neighbours, forget: facts that went, but should stay.")
    in_files: list[str] | None = Field(
        None, description="erase: files whose bytes still hold deleted text, if only in freed space."
    )
    visible_s: float | None = Field(None, description="freshness: from the start of a write until found.")
    displaced_s: float | None = Field(None, description="freshness: until a change outranks the old fact.")
    old_still_served: bool | None = None
    curve: list[GrowthPoint] | None = None
    steps: list[LoadStep] | None = None
    limit_s: float | None = Field(None, description="load: the p95 up to which a rate holds.")
    highest_rate: float | None = Field(None, description="load: the highest rate tried that held.")

    def sample_note(self, shown: int) -> str:
        """Return a sentence saying that `shown` offences are only a sample, or "" if they are all."""
        seen = self.offences_seen or self.leaks or 0
        return f"This is a sample: {shown} of the {seen:,} that were seen." if shown < seen else ""

    @model_serializer(mode="wrap")
    def _without_absent_figures(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if value is not None}


class SystemAudit(_Part):
    name: str
    adapter: str
    options: dict[str, Any]
    sdk_version: str | None
    source_sha256: str | None = None
    shares_store: bool | None = Field(None, description="Its users were in one store; null if undeclared.")
    checks: dict[CheckName, CheckResult]
    estimate: str | None = Field(None, description="The audit's estimated cost, in words.")
    cost_usd: float | None = Field(None, description="The cost of its model calls; null if unknown.")
    warnings: list[str] = []

    @property
    def failed(self) -> list[CheckName]:
        return [name for name, check in self.checks.items() if check.result == "fail"]

    @property
    def completed(self) -> int:
        return sum(check.checked_at is not None for check in self.checks.values())


class Audit(_Part):
    """A membench audit of one or more memory systems."""

    format: Literal[1]
    id: str = ""
    created_at: str | None = None
    state: AuditState = "finished"
    stop_reason: str | None = None
    membench_version: str = ""
    settings: dict[str, Any] = Field({}, description="What was asked for, secrets redacted.")
    systems: list[SystemAudit]
    warnings: list[str] = []

    @property
    def summary(self) -> str:
        return "; ".join(
            system.name + f" (fails {', '.join(system.failed)})" * bool(system.failed)
            for system in self.systems
        )

    @property
    def failed(self) -> bool:
        return any(system.failed for system in self.systems)
