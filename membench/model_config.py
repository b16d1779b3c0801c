"""Defines how a job calls its models: its budget, its prices, its limits and its model options."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from membench.errors import InputError
from membench.redaction import embedded_secrets, is_secret, redact_options
from membench.validation import Count, Frozen, UserInput

COMMAND_MODEL = "command:"  # A model named "command:PROGRAM ARGS" is a local program.
DEFAULT_CAP_USD = 10.0
NO_CAP: Final = "none"
_OWN_REQUEST_FIELDS = {"model", "messages", "stream", "n"}


def _read_budget(given: Any) -> Any:
    if given is None:
        return None
    text = str(given).strip().lower()
    with suppress(ValueError):
        if text == NO_CAP or 0 <= float(text.removeprefix("$")) < math.inf:
            return text.removeprefix("$")
    raise InputError(f"Bad budget: give 0 or more dollars, or `none` for no cap (got {given}).")


def _without_own_fields(options: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := sorted(_OWN_REQUEST_FIELDS & options.keys()):
        raise InputError(f"A model option cannot set {taken[0]}, which membench sets itself.")
    return options


Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# Dollars, or "none" for no cap. With None the cap is `DEFAULT_CAP_USD`.
BudgetChoice = Annotated[Dollars | Literal["none"] | None, BeforeValidator(_read_budget)]
# Fields to set in chat requests, by model name. "" stands for every model, and None removes a field.
ModelOptions = dict[str, Annotated[dict[str, JsonValue], AfterValidator(_without_own_fields)]]


class EndpointLimit(Frozen):
    concurrency: Count | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None


class Spending(Frozen, UserInput):
    """The budget, prices and model options that every job takes."""

    budget: BudgetChoice = None
    prices: dict[str, tuple[Dollars, Dollars]] = {}  # By model: per million input and output tokens.
    model_options: ModelOptions = {}

    @property
    def cap_usd(self) -> float | None:
        """The most that the job may spend, or None if the user lifted the cap."""
        return DEFAULT_CAP_USD if self.budget is None else None if self.budget == NO_CAP else self.budget

    @property
    def needs_prices(self) -> bool:
        """Whether every model needs a price, as it does when the user has set the budget."""
        return isinstance(self.budget, float)

    def given(self) -> dict[str, Any]:
        """Return the fields that the user set, for changing a spec without undoing its other values."""
        return self.model_dump(exclude_defaults=True)

    def secrets_with(self, *models: str | None) -> list[str]:
        """Return the secrets in the model options, and in any of `models` that is a command with a key."""
        found = [secret for model in models for secret in embedded_secrets(model or "")]
        return found + model_option_secrets(self.model_options)

    def options_for(self, model: str) -> dict[str, JsonValue]:
        return self.model_options.get("", {}) | self.model_options.get(model, {})

    def calling(self, default_model: str | None, secrets: Iterable[str] = ()) -> "ModelConfig":
        """Return a gateway's configuration with this budget, these prices and these options."""
        terms = {name: getattr(self, name) for name in Spending.model_fields}
        return ModelConfig(**terms, default_model=default_model, secrets=tuple(secrets))


class ModelConfig(Spending):
    """How a job calls its models."""

    default_model: str | None = None  # For a memory system that needs a model and names none.
    limits: dict[str, EndpointLimit] = {}
    adaptive: bool = True  # An endpoint gets only as many requests at once as it can serve.
    cache: bool = True
    secrets: tuple[str, ...] = Field((), repr=False)  # Further keys to mask, such as those of adapters.

    def all_secrets(self) -> list[str]:
        return [*self.secrets, *self.secrets_with(self.default_model)]


def is_local_program(model: str) -> bool:
    return model.startswith(COMMAND_MODEL)


def parse_model_options(texts: Iterable[str]) -> ModelOptions:
    """Read texts of the form `[MODEL:]KEY=VALUE`. A value that is not JSON is a string."""
    options: ModelOptions = {}
    for text in texts:
        name, equals, value = text.partition("=")
        model, _, key = (part.strip() for part in name.rpartition(":"))
        if not equals or not re.fullmatch(r"[\w.-]+", key):
            raise InputError(
                f"Cannot read the model option {name!r}. Write KEY=VALUE, or MODEL:KEY=VALUE for one model."
            )
        try:
            parsed = json.loads(value, parse_constant=str)
        except ValueError as error:
            if value.lstrip().startswith(("{", "[")):
                raise InputError(f"The value of the model option {key} is not valid JSON: {error}.") from None
            parsed = value.strip()
        options.setdefault(model, {}).update(_without_own_fields({key: parsed}))
    return options


def format_model_options(options: ModelOptions) -> list[str]:
    """The texts that `parse_model_options` reads back as `options`."""

    def written(value: JsonValue) -> str:
        is_word = isinstance(value, str) and re.fullmatch(r"(?!(?:true|false|null)$)[A-Za-z][\w.-]*", value)
        return str(value) if is_word else json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    return [
        f"{model + ':' if model else ''}{key}={written(value)}"
        for model, fields in options.items()
        for key, value in fields.items()
    ]


def redact_model_options(options: ModelOptions) -> ModelOptions:
    return {model: _masked(fields, "", []) for model, fields in options.items()}


def model_option_secrets(options: ModelOptions) -> list[str]:
    found: list[str] = []
    _masked(options, "", found)
    return found


def _masked(value: Any, name: str, found: list[str]) -> Any:
    """`value` without the secrets at any depth, which are added to `found`."""
    if isinstance(value, dict):
        return {key: _masked(inner, key, found) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, name, found) for inner in value]
    if isinstance(value, str):
        found += [value] if is_secret(name) else embedded_secrets(value)
    return redact_options({name: value})[name]
