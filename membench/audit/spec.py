"""Defines what an audit is asked to do."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from membench.audit.facts import MOST_FACTS
from membench.errors import InputError
from membench.redaction import mask_embedded
from membench.reports.audit_model import CHECKS, CheckName
from membench.settings import Settings
from membench.spec import Dollars, RunSpec, SystemSpec, UserInput


class AuditSpec(UserInput):
    """Everything that defines an audit. A bad value raises `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    adapters: tuple[SystemSpec, ...] = Field(min_length=1)
    checks: tuple[CheckName, ...] = CHECKS
    answer_model: str | None = None  # For a system that needs a model and names none.
    budget: Dollars | None = None
    prices: dict[str, tuple[Dollars, Dollars]] = Field(default_factory=dict)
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

    def secrets(self) -> list[str]:
        return [secret for adapter in self.adapters for secret in adapter.secrets()]

    def as_run(self, settings: Settings) -> RunSpec:
        """Its systems and model, in the form that the engine and the model client take."""
        model = self.answer_model or settings.answer_model
        return RunSpec(benchmark="demo", adapters=self.adapters, answer_model=model, prices=self.prices)

    def disclosed(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"adapters"}) | {
            "adapters": [str(adapter.redacted()) for adapter in self.adapters],
            "answer_model": self.answer_model and mask_embedded(self.answer_model),
        }
