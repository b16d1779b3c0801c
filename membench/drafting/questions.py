"""Defines a drafted question and its categories."""

from dataclasses import dataclass
from typing import Literal, Self

from membench.records import Session, Turn

CATEGORIES = ("fact", "changed", "dated", "two_step", "distractor", "unanswerable")
NO_ANSWER = "Not mentioned"
Origin = Literal["planted", "model"]


@dataclass(frozen=True)
class Evidence:
    """One turn, as it stands in the history."""

    id: str
    speaker: str
    date: str | None
    text: str

    @classmethod
    def of(cls, session: Session, turn: Turn) -> Self:
        return cls(turn["id"], turn["speaker"], session["date"], turn["text"])


@dataclass(frozen=True)
class DraftQuestion:
    id: str
    person: str
    category: str
    origin: Origin
    text: str
    answer: str
    evidence: tuple[Evidence, ...] = ()
    outdated: tuple[Evidence, ...] = ()  # States the value that the evidence replaces.
    misleading: tuple[Evidence, ...] = ()  # Resembles an answer, and is none.

    @property
    def unanswerable(self) -> bool:
        return self.category == "unanswerable"
