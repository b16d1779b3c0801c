"""Defines DraftSpec, the one input of `membench draft` and of the dashboard's drafting."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from membench.drafting.logs.layout import Layout
from membench.errors import InputError
from membench.model_config import Spending

DEFAULT_PLANTED = 30
DEFAULT_QUESTIONS = 50
MOST_PLANTED = 1000  # Beyond it, the invented names would run short.
MOST_QUESTIONS = 100_000


class DraftSpec(Spending):
    """Everything that defines a draft. A bad value raises `InputError`."""

    logs: Path
    output: Path
    plant: int | None = None  # For each person. By default `DEFAULT_PLANTED`, or none if there is a model.
    model: str | None = None
    questions: int | None = None  # For the model to write, in all.
    group_by: str | None = None
    layout: Layout = Layout()
    redact: bool = True
    seed: int = 0
    workers: int = 8

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.questions is not None and not self.model:
            raise InputError("--questions needs --model. With no model, --plant N sets how many questions.")
        for flag, count, least, most in (
            ("--plant", self.plant, 0 if self.model else 1, MOST_PLANTED),
            ("--questions", self.questions, 1, MOST_QUESTIONS),
            ("--workers", self.workers, 1, 1024),
        ):
            if count is not None and not least <= count <= most:
                raise InputError(f"{flag} must be from {least} to {most:,} (got {count}).")
        return self

    @property
    def planted_each(self) -> int:
        return self.plant if self.plant is not None else 0 if self.model else DEFAULT_PLANTED

    @property
    def wanted_from_model(self) -> int:
        return (self.questions or DEFAULT_QUESTIONS) if self.model else 0
