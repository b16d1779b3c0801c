"""Defines what an audit or the doctor is asked to do."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, field_validator

from membench.audit.facts import MOST_FACTS
from membench.errors import InputError
from membench.model_config import ModelConfig, Spending, redact_model_options
from membench.redaction import mask_embedded
from membench.reports.audit_model import CHECKS, CheckName
from membench.settings import Settings
from membench.spec import SystemSpec


class ProbeSpec(Spending):
    """The systems to check, and what they may spend. A bad value raises `InputError`."""

    model_config = ConfigDict(allow_inf_nan=False)

    adapters: tuple[SystemSpec, ...] = Field(min_length=1)
    answer_model: str | None = None  # For a system that needs a model and names none.

    def gateway_config(self, settings: Settings) -> ModelConfig:
        return self.calling(self.answer_model or settings.answer_model, self.secrets())

    def secrets(self) -> list[str]:
        of_adapters = (secret for adapter in self.adapters for secret in adapter.secrets())
        return self.calling(self.answer_model, of_adapters).all_secrets()


class AuditSpec(ProbeSpec):
    """Everything that defines an audit."""

    checks: tuple[CheckName, ...] = CHECKS
    users: int = Field(8, ge=2, le=100)  # Of `isolation` and `load`.
    memories: int = Field(300, ge=1, le=MOST_FACTS)  # Of the user whom `erase` deletes.
    growth: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = Field((1, 10, 100), min_length=1)
    rates: tuple[Annotated[float, Field(gt=0, le=10_000)], ...] = ()  # By default they suit the system.
    step_s: float = Field(3.0, gt=0, le=3600)  # At each rate.
    patience_s: float | None = Field(None, ge=0, le=86_400)  # For late indexing or late deletion.

    @field_validator("checks", mode="before")
    @classmethod
    def _known_and_in_order(cls, names: Any) -> Any:
        if unknown := [name for name in names if name not in CHECKS]:
            raise InputError(f"There is no check {unknown[0]!r}. Choose from {', '.join(CHECKS)}.")
        return [name for name in CHECKS if name in names] or CHECKS

    @field_validator("growth", "rates")
    @classmethod
    def _rising(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))

    @classmethod
    def from_form(cls, labels: Mapping[str, str], **fields: Any) -> Self:
        """An error names a field by its label, which is what the user sees: a flag, or a box in a form."""
        try:
            return cls(**fields)
        except InputError as error:
            field = re.compile(rf"Bad ({'|'.join(labels)})(?:\.\d+)?: input")
            raise InputError(field.sub(lambda found: f"{labels[found[1]]}: the value", str(error))) from None

    def disclosed(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"adapters"}) | {
            "adapters": [str(adapter.redacted()) for adapter in self.adapters],
            "answer_model": self.answer_model and mask_embedded(self.answer_model),
            "prices": {mask_embedded(model): list(pair) for model, pair in self.prices.items()},
            "model_options": {
                mask_embedded(model): fields
                for model, fields in redact_model_options(self.model_options).items()
            },
        }
