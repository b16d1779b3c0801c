"""Defines DraftSpec, the one input of `membench draft` and of the dashboard's drafting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from membench.errors import InputError
from membench.redaction import embedded_secrets

DEFAULT_PLANTED = 30
DEFAULT_QUESTIONS = 50
MOST_PLANTED = 1000  # Beyond it, the invented names would run short.
MOST_QUESTIONS = 100_000


@dataclass(frozen=True)
class DraftSpec:
    """A bad value raises `InputError`."""

    logs: Path
    output: Path
    plant: int | None = None  # For each person. By default `DEFAULT_PLANTED`, or none if there is a model.
    model: str | None = None
    questions: int | None = None  # For the model to write, in all.
    group_by: str | None = None
    redact: bool = False
    seed: int = 0
    budget: float | None = None
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    workers: int = 8

    def __post_init__(self) -> None:
        for flag, value in (("--questions", self.questions), ("--budget", self.budget)):
            if value is not None and not self.model:
                raise InputError(f"{flag} needs --model. With no model, --plant N sets how many questions.")
        for flag, count, least, most in (
            ("--plant", self.plant, 0 if self.model else 1, MOST_PLANTED),
            ("--questions", self.questions, 1, MOST_QUESTIONS),
            ("--workers", self.workers, 1, 1024),
        ):
            if count is not None and not least <= count <= most:
                raise InputError(f"{flag} must be from {least} to {most:,} (got {count}).")
        if self.budget is not None and not (math.isfinite(self.budget) and self.budget >= 0):
            raise InputError(f"--budget must be 0 or more dollars (got {self.budget}).")

    @property
    def planted_each(self) -> int:
        return self.plant if self.plant is not None else 0 if self.model else DEFAULT_PLANTED

    @property
    def wanted_from_model(self) -> int:
        return (self.questions or DEFAULT_QUESTIONS) if self.model else 0

    def secrets(self) -> list[str]:
        return list(embedded_secrets(self.model or ""))
