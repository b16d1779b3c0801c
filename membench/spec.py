"""Defines RunSpec, the one frozen, validated input of the dashboard, the command line and the worker."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from membench.errors import InputError
from membench.redaction import REDACTED, embedded_secrets, is_secret, mask_embedded

COMMAND_MODEL = "command:"  # A model named "command:PROGRAM ARGS" is a local program.
SCRIPT_OBJECT = "script:"  # Starts the adapter of a class or factory that was given to the Python API.

_CLASS_FILE = re.compile(r"(?P<adapter>.+?\.py:[^\W\d]\w*)(?::(?P<options>.*))?", re.DOTALL)
_NAMED = re.compile(r"(?P<adapter>\w[\w.-]*)(?::(?P<options>.*))?", re.DOTALL)
_NAMED_WITH_OPTIONS = re.compile(r'\w[\w.-]*:\s*"?[\w.-]+\s*=')
_QUOTED = r'"((?:[^"]|"")*)"'
_OPTION = re.compile(rf'\s*(?:{_QUOTED}\s*|([\w.-]+)\s*=(?:\s*{_QUOTED}\s*|(?!")([^,]*)))(?:,|\Z)')

Count = Annotated[int, Field(ge=1, le=10**9)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class UserInput(BaseModel):
    """A model whose bad values raise `InputError`."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(explain_invalid(error)) from None


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class SystemSpec(_Frozen):
    """One entry in a run: `name` or `file.py:Class`, then optionally `:key=value,key=value`."""

    adapter: str
    options: dict[str, str] = {}
    label: str | None = None
    # The class or factory itself, which is never stored. No JSON can set it.
    factory: SkipJsonSchema[Callable[..., Any] | None] = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if callable(value):
            value = {"adapter": value}
        if isinstance(value, dict) and callable(factory := value.get("adapter")):
            name = getattr(getattr(factory, "func", factory), "__name__", "factory").strip("<>")
            return value | {"adapter": SCRIPT_OBJECT + name, "factory": factory}
        if not isinstance(value, str):
            return value
        text = value.strip()
        names_a_class = None if _NAMED_WITH_OPTIONS.match(text) else _CLASS_FILE.fullmatch(text)
        match = names_a_class or _NAMED.fullmatch(text)
        if not match or match["adapter"].endswith(".py"):
            raise InputError(
                f"Cannot read the adapter {text.partition('=')[0]!r}. "
                "Write NAME or FILE.py:Class, then optionally :key=value,key=value."
            )
        options = _parse_options(match["adapter"], match["options"] or "")
        label = options.pop("label", None)
        return {"adapter": match["adapter"], "options": options, "label": label or None}

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls.model_validate(text)

    @property
    def is_class_file(self) -> bool:
        return ".py:" in self.adapter

    def __str__(self) -> str:
        options = format_options(self.options | ({"label": self.label} if self.label else {}))
        return f"{self.adapter}:{options}" if options else self.adapter

    def redacted(self) -> Self:
        return self.model_copy(update={"options": redact_options(self.options), "factory": None})

    def secrets(self) -> list[str]:
        named = [value for key, value in self.options.items() if is_secret(key)]
        return named + [secret for value in self.options.values() for secret in embedded_secrets(value)]


class JudgeSpec(_Frozen):
    """One judging pass. Several models vote, and the majority wins."""

    models: tuple[str, ...] = Field(min_length=1)
    style: Literal["strict", "lenient"] = "strict"
    double_check: bool = False  # Ask again with gold and prediction swapped; both must agree.
    prompt: str | None = None  # The text of the user's own prompt.

    def redacted(self) -> Self:
        return self.model_copy(update={"models": tuple(map(mask_embedded, self.models))})


class EndpointLimit(_Frozen):
    concurrency: Count | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None


class RunSpec(_Frozen, UserInput):
    """Everything that defines a run. A bad value raises `InputError`."""

    benchmark: str
    adapters: tuple[SystemSpec, ...] = Field(min_length=1)
    name: str | None = None

    data: str | None = None  # A path or "hf:owner/name"; the pinned download by default.
    variant: str | None = None
    benchmark_options: dict[str, str] = {}
    categories: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    start: int = Field(0, ge=0)  # Cases to skip, in file order.
    max_cases: Count | None = None
    limit: Count | None = None
    seed: int = Field(0, ge=0, le=2**53)
    errata: str | None = None  # A file of known faulty golds, or "pinned" for the benchmark's own.

    k: Count = 10
    sweep_k: tuple[Count, ...] = ()  # Further values of k: a run each, on the same ingestion.
    context_tokens: Count = 8000
    sweep_context_tokens: tuple[Count, ...] = ()  # Further budgets, likewise.
    fill_context: bool = False  # Ask each system for the hits that fill `context_tokens`, instead of k.

    answer_model: str | None = None
    answer_style: Literal["short", "reasoned"] = "short"
    answer_prompt: str | None = None  # The text of the user's own prompt.
    answer_tokens: Count | None = None  # The longest reply; the benchmark's own by default.
    reader: Literal["one-shot", "agentic"] = "one-shot"
    max_steps: Count = 4

    judge_models: tuple[str, ...] = ()
    judge_style: Literal["strict", "lenient"] = "strict"
    double_check: bool = False
    judge_prompt: str | None = None

    repeats: int = Field(1, ge=1, le=100)
    resample: bool = False  # Each repeat draws its own sample, with the next seed.

    until_settled: bool = False  # Take conversations in waves, and stop once the verdict is sure.
    margin: Annotated[float, Field(gt=0, lt=100)] | None = None  # Points within which systems count as tied.

    workers: int = Field(0, ge=0, le=1024)
    limits: dict[str, EndpointLimit] = {}  # By "answer", "judge", "embedding" or an adapter's name.
    budget: Dollars | None = None
    prices: dict[str, tuple[Dollars, Dollars]] = {}  # By model: per million input and output tokens.
    cache: bool = True
    keep: bool = False  # Keep the memories afterwards.
    eval_only: str | None = None  # The run whose kept memories to query, instead of ingesting.
    acknowledge: tuple[str, ...] = ()  # Cases whose content a system may refuse as sensitive.
    scheduler: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_one_judge(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "judge_model" in fields:
            fields = dict(fields)
            judge = fields.pop("judge_model")
            fields.setdefault("judge_models", [judge] if isinstance(judge, str) else judge or [])
        return fields

    @field_validator("data", "errata", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return value.__fspath__() if hasattr(value, "__fspath__") else value

    @property
    def reader_model(self) -> str | None:
        """Naming only a judge makes it the reader too. None means a retrieval-only run."""
        return self.answer_model or next(iter(self.judge_models), None)

    @property
    def judge(self) -> JudgeSpec | None:
        """Naming only a reader makes it the judge too."""
        if self.reader_model is None:
            return None
        return JudgeSpec(
            models=self.judge_models or (self.reader_model,),
            style=self.judge_style,
            double_check=self.double_check,
            prompt=self.judge_prompt,
        )

    def for_each_setting(self) -> list[Self]:
        """The spec itself, then one for each further run of its sweep."""
        further = [{"k": k} for k in self.sweep_k] + [
            {"context_tokens": n} for n in self.sweep_context_tokens
        ]
        return [self, *(self.changed(sweep_k=(), sweep_context_tokens=(), **each) for each in further)]

    def changed(self, **fields: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**(self.model_dump() | {"adapters": self.adapters} | fields))

    def redacted(self) -> Self:
        """The spec as it may be stored or shown."""
        return self.changed(
            adapters=[system.redacted() for system in self.adapters],
            answer_model=self.answer_model and mask_embedded(self.answer_model),
            judge_models=[mask_embedded(model) for model in self.judge_models],
            scheduler=self.scheduler and mask_embedded(self.scheduler),
        )

    def secrets(self) -> list[str]:
        texts = [self.answer_model or "", *self.judge_models]
        in_models = [secret for text in texts for secret in embedded_secrets(text)]
        return in_models + [secret for system in self.adapters for secret in system.secrets()]


def is_local_program(model: str) -> bool:
    return model.startswith(COMMAND_MODEL)


def redact_options(options: Mapping[str, Any]) -> dict[str, Any]:
    def shown(key: str, value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return value
        return REDACTED if is_secret(key) else mask_embedded(value)

    return {key: shown(key, value) for key, value in options.items()}


def format_options(options: Mapping[str, str]) -> str:
    def quoted(value: str) -> str:
        plain = value == value.strip() and not re.search(r'[",]', value)
        return value if plain else '"' + value.replace('"', '""') + '"'

    return ",".join(f"{key}={quoted(value)}" for key, value in options.items())


def explain_invalid(error: ValidationError) -> str:
    """Pydantic's findings as sentences. Only plain values are quoted, since others may hold keys."""
    sentences = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            sentences.append(f"There is no setting called {field}.")
        elif problem["type"] in {"missing", "too_short"}:
            sentences.append(f"No {field} given.")
        else:
            given = f" (got {problem['input']})" if isinstance(problem["input"], int | float) else ""
            sentences.append(f"Bad {field}: {problem['msg'][0].lower()}{problem['msg'][1:]}{given}.")
    return " ".join(sentences)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _parse_options(adapter: str, text: str) -> dict[str, str]:
    """Read `key=value,key="a,b"`. As in CSV, a whole `"key=a,b"` field may be quoted too."""
    options: dict[str, str] = {}
    position = 0
    while text[position:].strip():
        match = _OPTION.match(text, position)
        if not match or (match[1] is not None and "=" not in match[1]):
            raise InputError(
                f"Cannot read option {len(options) + 1} of the adapter {adapter}. Write key=value, "
                'separate options with commas, and quote a value that has one: key="a,b".'
            )
        whole, key, quoted, bare = match.groups()
        if whole is not None:
            key, _, quoted = whole.partition("=")
        if key in options:
            raise InputError(f"The adapter {adapter} is given the option {key} twice.")
        options[key] = bare.strip() if quoted is None else quoted.replace('""', '"')
        position = match.end()
    return options
