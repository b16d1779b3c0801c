"""Defines the types that a benchmark module provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from membench.records import Case, Progress, Question, ignore_progress
from membench.scoring.rules import Rules

OWN_DATA = "custom"  # The one benchmark whose golds the user may change. Others have errata.

UNCATEGORISED = "uncategorised"  # The category of a question that its data gives none.
# Opens a note that scorecards repeat as a warning.
SPLIT_HISTORIES = "A person's conversations have separate memories, so earlier ones cannot be recalled."

MOST_GENERATED = 10_000  # The largest option "size" of a benchmark that generates its conversations.
DRAFTED = "Drafted questions:"  # Starts the note of data whose questions are planted or model-written.

MULTIPLE_CHOICE = "Multiple choice:"  # Starts the note that gives the chance level, where no judge is asked.


class QuestionRef(NamedTuple):
    id: str
    case: str
    category: str


@dataclass(frozen=True)
class Identity:
    """Exactly which data a run used."""

    name: str
    variant: str | None
    revision: str | None
    sha256: str
    pinned: bool  # The hash equals the benchmark's pin.
    licence: str
    differs_from_pin: bool = False  # There is a pin or a standard extent, and this is not it.
    options: Mapping[str, str] = field(default_factory=dict)  # Every benchmark option, as it applied.
    notes: tuple[str, ...] = ()  # Disclosed: what was mended, left out or could not be resolved.


class Dataset(Protocol):
    """A validated data set. Only its index is held in memory."""

    @property
    def identity(self) -> Identity: ...

    @property
    def questions(self) -> Sequence[QuestionRef]:
        """List every question, in file order, under unique ids."""

    def questions_of(self, case_id: str) -> list[Question]:
        """Return one case's questions, without the cost of loading its history."""

    def case(self, case_id: str) -> Case:
        """Load one case. Safe to call from several threads."""


@dataclass(frozen=True)
class DataRequest:
    home: Path
    data: str | None  # A path or "hf:owner/name"; None for the benchmark's own source.
    variant: str | None  # One of the benchmark's, or None when the user named none.
    options: Mapping[str, str]  # Every option of the benchmark, defaults filled in.
    progress: Progress = ignore_progress


@dataclass(frozen=True)
class BenchmarkOption:
    name: str
    default: str
    help: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Download:
    url: str
    path: str  # Below the downloads folder.
    sha256: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class PublishedFigure:
    """A result that somebody else published. It is shown for context, and is never ranked."""

    system: str
    value: float  # A fraction from 0 to 1.
    metric: str
    source: str
    variant: str | None = None


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    summary: str
    size: str  # For people: "10 conversations, 1,540 questions, 2.8 MB".
    licence: str
    citation: str
    open: Callable[[DataRequest], Dataset]
    rules: Rules
    categories: tuple[str, ...] = ()  # In display order. Empty when the data brings its own.
    category_ids: Mapping[str, str] = field(default_factory=dict)  # Name to upstream id, where it has one.
    optional_categories: tuple[str, ...] = ()  # Left out unless asked for.
    variants: tuple[str, ...] = ()  # The first is the default.
    options: tuple[BenchmarkOption, ...] = ()
    downloads: Callable[[str | None], Sequence[Download]] = lambda variant: ()
    errata: Download | None = None
    published: tuple[PublishedFigure, ...] = ()
    smoke: bool = False  # Results on it are never more than a smoke test.
    needs_data: bool = False  # It has no source of its own.
    standard_questions: int = 0  # In the default variant's pinned standard set; 0 if not recorded.
    has_official_verdicts: bool = False  # Its own scorer marks each answer true or false.
