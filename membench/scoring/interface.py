"""Defines the judge protocol that a benchmark's rules call, and the results that they return."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Scale = Literal["binary", "rubric"]


class Judge(Protocol):
    """Asks every model of a judging pass and keeps their raw replies.

    Both methods raise `CallFailed` when there is no verdict, which leaves the question unjudged.
    """

    def verdict(self, prompt: str, *, question: str, gold: str, prediction: str) -> bool:
        """Is the prediction right? `prompt` names one of the rules' `judge_prompts`.

        The pass's style, prompt file and double check apply to the rules' `comparing_prompts`.
        """

    def score(self, prompt: str, scale: Scale, *, item: str, **fields: str) -> float:
        """Fill in a named prompt with `item` and `fields`: 1 or 0, or on the rubric scale 0.5 too."""


@dataclass(frozen=True)
class Grade:
    """A score from 0 to 1, which counts as correct from 0.5 up."""

    score: float
    scores: dict[str, float] = field(default_factory=dict)  # Named metrics, such as rubric_score.
    items: list[tuple[str, float]] = field(default_factory=list)  # Each rubric item and its score.


@dataclass(frozen=True)
class Judgment:
    """One answer's result in one judging pass."""

    verdict: Literal["correct", "wrong", "unjudged"]
    grade: Grade | None
    # One entry for each call: judge, prompt (its name), item, swapped, reply (raw), value (or None).
    votes: list[dict[str, Any]]
    error: str | None = None
    cost_usd: float | None = 0.0
    split: bool = False  # The judges, or the two directions of a double check, disagreed.
