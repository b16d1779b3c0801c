"""Holds a run's results as one array for each field, so that 100,000 rows stay small and quick."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from membench.records import Granularity, Outcome
from membench.scoring.statistics import Array
from membench.store.plan import Race, SystemPlan

# Words are held as their position in these, and as ABSENT where there is none.
OUTCOMES: tuple[Outcome, ...] = ("correct", "wrong", "error", "unjudged", "pending")
STATUSES = ("pending", "retrieved", "done", "error")
ERROR_PHASES = ("ingest", "search", "answer")
GRANULARITIES: tuple[Granularity, ...] = ("turn", "session", "none")
CORRECT, WRONG, ERROR, UNJUDGED, PENDING = range(5)
ABSENT = -1

NUMBERS = (
    *("evidence_total", "evidence_found", "evidence_cut", "evidence_stored", "hits_cut"),
    *("context_tokens", "answer_words", "search_s", "answer_s", "cost_usd"),
    *("found_at_tokens", "fillable_tokens"),
)
FLAGS = ("outdated_served", "truncated")
COUNTS = ("leaks",)  # Never unknown, and left out of a question row when 0.
WORDS: dict[str, Sequence[str]] = {
    "status": STATUSES,
    "granularity": GRANULARITIES,
    "override": OUTCOMES,
    "error_phase": ERROR_PHASES,
}

Columns = dict[str, Array]


class QuestionInfo(NamedTuple):
    id: str
    case: str
    category: str
    faulty_gold: bool
    unanswerable: bool
    segments: dict[str, str]


class PassColumns(NamedTuple):
    """One judging pass's verdict, split flag and scores for each row."""

    verdict: Array
    split: Array
    scores: Columns


@dataclass(frozen=True)
class Recorded:
    """A run's results, with one row for each system, repeat and question. An unknown number is NaN."""

    systems: Sequence[SystemPlan]
    questions: Sequence[QuestionInfo]
    # "system" and "question" (positions in the lists above), "repeat", NUMBERS, FLAGS, COUNTS and WORDS.
    columns: Columns
    scores: Columns
    passes: dict[int, PassColumns]
    active: bool
    retrieves: bool  # False for answers made elsewhere.
    judged_headline: str
    keyless_headline: str | None
    race: Race | None = None
    looks: int = 1  # How many verdicts the questions have had, as `--extend` added to them.
    first_pass_imported: bool = False  # Its verdicts were made elsewhere.

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["system"])

    @cached_property
    def done(self) -> Array:
        return np.asarray(self["status"] == STATUSES.index("done"))

    @cached_property
    def cluster(self) -> Array:
        cases = sorted({question.case for question in self.questions})
        return encode((question.case for question in self.questions), cases)[self["question"]]

    def score(self, name: str) -> Array:
        """Return the named score of each row, which is NaN throughout if no row has it."""
        return self.scores[name] if name in self.scores else np.full(len(self), np.nan)

    def by_question(self, field: str) -> Array:
        """Return, for each row, the named flag of its question's `QuestionInfo`."""
        flags = np.array([getattr(question, field) for question in self.questions], dtype=bool)
        return np.asarray(flags[self["question"]])

    def by_system(self, field: str) -> Array:
        """Return, for each row, the named flag of its system's `SystemPlan`."""
        flags = np.array([getattr(system, field) for system in self.systems], dtype=bool)
        return np.asarray(flags[self["system"]])

    def take(self, index: Array) -> Self:
        passes = {
            number: PassColumns(judged.verdict[index], judged.split[index], take(judged.scores, index))
            for number, judged in self.passes.items()
        }
        return replace(
            self, columns=take(self.columns, index), scores=take(self.scores, index), passes=passes
        )


def take(columns: Columns, index: Array) -> Columns:
    return {name: column[index] for name, column in columns.items()}


def encode(words: Iterable[str | None], known: Sequence[str]) -> Array:
    codes: dict[str | None, int] = {word: code for code, word in enumerate(known)}
    return np.array([codes.get(word, ABSENT) for word in words], dtype=np.int32)


def decode(codes: Array, known: Sequence[str]) -> list[str | None]:
    return [None if code == ABSENT else known[code] for code in codes.tolist()]


def as_columns(facts: Mapping[str, Sequence[Any]]) -> Columns:
    """Turn each of `facts` into an array of the type that NUMBERS, FLAGS, COUNTS or WORDS gives it."""
    return {
        name: encode(values, WORDS[name])
        if name in WORDS
        else np.array(values, dtype=bool if name in FLAGS else int if name in COUNTS else float)
        for name, values in facts.items()
    }


def score_columns(rows: Sequence[Mapping[str, float]]) -> Columns:
    names: set[str] = set().union(*rows)
    return {name: np.array([row.get(name, np.nan) for row in rows], dtype=float) for name in sorted(names)}


def stack(parts: Sequence[Columns], sizes: Sequence[int]) -> Columns:
    """Join the parts end to end, with NaN where a part lacks a column."""
    return {
        name: np.concatenate(
            [
                part[name] if name in part else np.full(size, np.nan)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        for name in sorted(set().union(*parts))
    }


def stack_passes(parts: Sequence[PassColumns]) -> PassColumns:
    return PassColumns(
        np.concatenate([part.verdict for part in parts]),
        np.concatenate([part.split for part in parts]),
        stack([part.scores for part in parts], [len(part.verdict) for part in parts]),
    )


def place_verdicts(size: int, at: Array, verdicts: Sequence[Any], scores: Columns) -> PassColumns:
    """Put a pass's (verdict, split) pairs and scores at the rows `at`, out of `size` rows."""
    placed = PassColumns(
        np.full(size, ABSENT), np.zeros(size, dtype=bool), {name: np.full(size, np.nan) for name in scores}
    )
    placed.verdict[at] = encode((verdict[0] for verdict in verdicts), OUTCOMES)
    placed.split[at] = [verdict[1] for verdict in verdicts]
    for name, column in scores.items():
        placed.scores[name][at] = column
    return placed
