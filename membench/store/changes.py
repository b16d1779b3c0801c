"""Defines the changes that a pipeline asks the writer to store. Picklable, so a cluster can send them."""

import hashlib
import json
import zlib
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from membench.records import ProcessUsage, ServedModel, Usage
from membench.scoring.interface import Judgment


class ResultKey(NamedTuple):
    run_id: str
    system: str
    repeat: int
    question_id: str


class StoredHit(TypedDict):
    """A hit under the data set's own ids. The reader saw those that have no `cut` and are no `leak`."""

    text: str
    source_ids: list[str]
    score: float | None
    date: str | None
    gold: bool  # It comes from the question's evidence.
    cut: Literal["k", "budget"] | None
    shortened: bool  # Only its start fitted the context budget.
    leak: NotRequired[bool]  # It came from another case.
    uncredited: NotRequired[int]  # Sessions that it named, and that its text could not have shown.


@dataclass(frozen=True)
class ResultChange:
    key: ResultKey
    columns: dict[str, Any]
    blobs: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class VerdictChange:
    key: ResultKey
    pass_number: int
    judgment: Judgment


@dataclass(frozen=True)
class ExcerptChange:
    run_id: str
    question_id: str
    excerpt: list[dict[str, Any]]


@dataclass(frozen=True)
class MemoryChange:
    """An update to a memory's row, which it creates if it is new."""

    run_id: str
    namespace: str
    columns: dict[str, Any]


@dataclass(frozen=True)
class ConversationChange:
    run_id: str
    case_id: str
    turns: int
    data: bytes


@dataclass(frozen=True)
class ListingChange:
    run_id: str
    columns: dict[str, Any]
    data: bytes | None


@dataclass(frozen=True)
class UsageChange:
    run_id: str
    usage: Usage


@dataclass(frozen=True)
class ProcessChange:
    """More usage by a system's own process, to add to the run's."""

    run_id: str
    system: str
    usage: ProcessUsage


@dataclass(frozen=True)
class ServedChange:
    run_id: str
    model: ServedModel


@dataclass(frozen=True)
class WarningsChange:
    run_id: str
    warnings: list[str]


Change = (
    ProcessChange
    | WarningsChange
    | ResultChange
    | VerdictChange
    | ExcerptChange
    | MemoryChange
    | ConversationChange
    | ListingChange
    | UsageChange
    | ServedChange
)


def pack(value: Any) -> tuple[str, bytes]:
    """Compress a JSON value, and return its hash as a key, and its bytes."""
    encoded = json.dumps(value, separators=(",", ":")).encode()
    return hashlib.sha256(encoded).hexdigest()[:32], zlib.compress(encoded, 1)


def unpack(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))
