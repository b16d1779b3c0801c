"""Defines RunSpec, the one frozen, validated input of the dashboard, the command line and the worker."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from membench.errors import InputError
from membench.model_config import (
    BudgetChoice,
    Dollars,
    EndpointLimit,
    ModelConfig,
    ModelOptions,
    model_option_secrets,
    redact_model_options,
)
from membench.redaction import embedded_secrets, is_secret, mask_embedded, redact_options
from membench.validation import Count, Frozen, UserInput

SCRIPT_OBJECT = "script:"  # Starts the adapter of a class or factory that was given to the Python API.

_CLASS_FILE = re.compile(r"(?P<adapter>.+?\.py:[^\W\d]\w*)(?::(?P<options>.*))?", re.DOTALL)
_NAMED = re.compile(r"(?P<adapter>\w[\w.-]*)(?::(?P<options>.*))?", re.DOTALL)
_NAMED_WITH_OPTIONS = re.compile(r'\w[\w.-]*:\s*"?[\w.-]+\s*=')
_QUOTED = r'"((?:[^"]|"")*)"'
_OPTION = re.compile(rf'\s*(?:{_QUOTED}\s*|([\w.-]+)\s*=(?:\s*{_QUOTED}\s*|(?!")([^,]*)))(?:,|\Z)')

DEFAULT_K = 10
EQUAL_CONTEXT_TOKENS = 2000
TOKENS_FOR_K_HITS = 8000


class SystemSpec(Frozen):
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


class JudgeSpec(Frozen):
    """One judging pass. Several models vote, and the majority wins."""

    models: tuple[str, ...] = Field(min_length=1)
    style: Literal["strict", "lenient"] = "strict"
    double_check: bool = False  # Ask again with gold and prediction swapped; both must agree.
    prompt: str | None = None  # The text of the user's own prompt.

    def redacted(self) -> Self:
        return self.model_copy(update={"models": tuple(map(mask_embedded, self.models))})


class Mark(Enum):
    """How a field of RunSpec is treated. Every field is marked either EXPERIMENT or LOCAL."""

    EXPERIMENT = auto()  # A repeat takes it from the scorecard.
    LOCAL = auto()  # It stays with the run's author: a path, a consent, a price or a server.
    OF_THE_DATA = auto()  # It loses its meaning with another benchmark.
    NEEDS_A_MODEL = auto()  # It has no effect without a reader or a judge.
    FROM_FILE = auto()  # Its flag names a file that holds the value.
    RESUME_CHANGES = auto()  # A resume may change it, so it can differ from the run's first command.
    NOT_INHERITED = auto()  # A run that queries kept memories does not take it from the run that kept them.


class RunSpec(Frozen, UserInput):
    """Everything that defines a run. A bad value raises `InputError`."""

    benchmark: Annotated[str, Mark.EXPERIMENT]
    adapters: Annotated[tuple[SystemSpec, ...], Mark.EXPERIMENT] = Field(min_length=1)
    name: Annotated[str | None, Mark.LOCAL, Mark.NOT_INHERITED] = None

    # A path or "hf:owner/name"; the pinned download by default.
    data: Annotated[str | None, Mark.LOCAL, Mark.OF_THE_DATA] = None
    variant: Annotated[str | None, Mark.EXPERIMENT, Mark.OF_THE_DATA] = None
    benchmark_options: Annotated[dict[str, str], Mark.EXPERIMENT, Mark.OF_THE_DATA] = {}
    categories: Annotated[tuple[str, ...], Mark.EXPERIMENT, Mark.OF_THE_DATA] = ()
    cases: Annotated[tuple[str, ...], Mark.EXPERIMENT, Mark.OF_THE_DATA] = ()
    start: Annotated[int, Mark.EXPERIMENT, Mark.OF_THE_DATA] = Field(0, ge=0)  # Cases to skip, in file order.
    max_cases: Annotated[Count | None, Mark.EXPERIMENT] = None
    limit: Annotated[Count | None, Mark.EXPERIMENT] = None
    # Questions that count first towards the limit, as those of a run that was extended must.
    include: Annotated[tuple[str, ...], Mark.EXPERIMENT, Mark.OF_THE_DATA] = ()
    seed: Annotated[int, Mark.EXPERIMENT] = Field(0, ge=0, le=2**53)
    # A file of known faulty golds, or "pinned" for the benchmark's own.
    errata: Annotated[str | None, Mark.LOCAL, Mark.OF_THE_DATA] = None

    # Show each system's first k hits. Without it, each fills the context.
    k: Annotated[Count | None, Mark.EXPERIMENT] = None
    # Further values of k: a run each, on the same ingestion.
    sweep_k: Annotated[tuple[Count, ...], Mark.LOCAL, Mark.NOT_INHERITED] = ()
    # The size of the reader's context. Planning chooses it if it is not given, so a stored run has it.
    context_tokens: Annotated[Count | None, Mark.EXPERIMENT] = None
    # Further sizes of context: a run each, on the same ingestion.
    sweep_context_tokens: Annotated[tuple[Count, ...], Mark.LOCAL, Mark.NOT_INHERITED] = ()
    # Fill the context although k is given, which is then only the depth of the figures at k.
    fill_context: Annotated[bool, Mark.EXPERIMENT] = False

    answer_model: Annotated[str | None, Mark.EXPERIMENT] = None
    answer_style: Annotated[Literal["short", "reasoned"], Mark.EXPERIMENT, Mark.NEEDS_A_MODEL] = "short"
    # The text of the user's own prompt.
    answer_prompt: Annotated[str | None, Mark.EXPERIMENT, Mark.NEEDS_A_MODEL, Mark.FROM_FILE] = None
    # The longest reply; the benchmark's own by default.
    answer_tokens: Annotated[Count | None, Mark.EXPERIMENT] = None
    reader: Annotated[Literal["one-shot", "agentic"], Mark.EXPERIMENT, Mark.NEEDS_A_MODEL] = "one-shot"
    max_steps: Annotated[Count, Mark.EXPERIMENT] = 4

    judge_models: Annotated[tuple[str, ...], Mark.EXPERIMENT] = ()
    judge_style: Annotated[Literal["strict", "lenient"], Mark.EXPERIMENT, Mark.NEEDS_A_MODEL] = "strict"
    double_check: Annotated[bool, Mark.EXPERIMENT, Mark.NEEDS_A_MODEL] = False
    judge_prompt: Annotated[str | None, Mark.EXPERIMENT, Mark.NEEDS_A_MODEL, Mark.FROM_FILE] = None

    repeats: Annotated[int, Mark.EXPERIMENT] = Field(1, ge=1, le=100)
    # Each repeat draws its own sample, with the next seed.
    resample: Annotated[bool, Mark.EXPERIMENT] = False

    # Take conversations in waves, and stop once the verdict is sure.
    until_settled: Annotated[bool, Mark.EXPERIMENT, Mark.RESUME_CHANGES] = False
    # Points within which systems count as tied.
    margin: Annotated[float | None, Field(gt=0, lt=100), Mark.EXPERIMENT, Mark.RESUME_CHANGES] = None

    workers: Annotated[int, Mark.EXPERIMENT, Mark.RESUME_CHANGES] = Field(0, ge=0, le=1024)
    # By "answer", "judge", "embedding" or an adapter's name.
    limits: Annotated[dict[str, EndpointLimit], Mark.LOCAL] = {}
    budget: Annotated[BudgetChoice, Mark.LOCAL, Mark.RESUME_CHANGES, Mark.NOT_INHERITED] = None
    # By model: per million input and output tokens.
    prices: Annotated[dict[str, tuple[Dollars, Dollars]], Mark.LOCAL, Mark.RESUME_CHANGES] = {}
    model_options: Annotated[ModelOptions, Mark.EXPERIMENT, Mark.RESUME_CHANGES] = {}
    cache: Annotated[bool, Mark.LOCAL] = True
    keep: Annotated[bool, Mark.LOCAL, Mark.NOT_INHERITED] = False  # Keep the memories afterwards.
    # The run whose kept memories to query, instead of ingesting.
    eval_only: Annotated[str | None, Mark.LOCAL, Mark.OF_THE_DATA] = None
    # Cases whose content a system may refuse as sensitive.
    acknowledge: Annotated[tuple[str, ...], Mark.LOCAL, Mark.OF_THE_DATA, Mark.RESUME_CHANGES] = ()
    scheduler: Annotated[str | None, Mark.LOCAL, Mark.RESUME_CHANGES] = None

    @classmethod
    def marked(cls, mark: Mark) -> list[str]:
        """The names of the fields that have this mark."""
        return [name for name, field in cls.model_fields.items() if mark in field.metadata]

    @field_validator("data", "errata", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return value.__fspath__() if hasattr(value, "__fspath__") else value

    @property
    def names_k(self) -> bool:
        return self.k is not None or bool(self.sweep_k)

    @property
    def fills_context(self) -> bool:
        """Whether the size of the context alone decides how many hits the reader sees."""
        return self.fill_context or not self.names_k

    @property
    def depth(self) -> int:
        """How many hits the figures at k cover."""
        return self.k or DEFAULT_K

    @property
    def context_size(self) -> int:
        """The tokens in the reader's context. Planning lowers the default for short histories."""
        return self.context_tokens or (TOKENS_FOR_K_HITS if self.names_k else EQUAL_CONTEXT_TOKENS)

    @property
    def reader_model(self) -> str | None:
        """The model that answers, by default the first judge. None means a retrieval-only run."""
        return self.answer_model or next(iter(self.judge_models), None)

    @property
    def judge(self) -> JudgeSpec | None:
        """The judge of the first pass, by default the reader. None means a retrieval-only run."""
        if self.reader_model is None:
            return None
        return JudgeSpec(
            models=self.judge_models or (self.reader_model,),
            style=self.judge_style,
            double_check=self.double_check,
            prompt=self.judge_prompt,
        )

    @property
    def gateway_config(self) -> ModelConfig:
        return ModelConfig(
            default_model=self.reader_model,
            budget=self.budget,
            prices=self.prices,
            model_options=self.model_options,
            limits=self.limits,
            adaptive=not self.workers,
            cache=self.cache,
            secrets=self.secrets(),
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

    def amended(self, **fields: Any) -> Self:
        """Return a changed copy, in which new prices and model options are added to the old ones."""
        given = fields.get("model_options", {})
        options = {
            model: self.model_options.get(model, {}) | given.get(model, {})
            for model in self.model_options | given
        }
        return self.changed(
            **fields | {"prices": self.prices | fields.get("prices", {}), "model_options": options}
        )

    def redacted(self) -> Self:
        """The spec as it may be stored or shown."""
        return self.changed(
            adapters=[system.redacted() for system in self.adapters],
            answer_model=self.answer_model and mask_embedded(self.answer_model),
            judge_models=[mask_embedded(model) for model in self.judge_models],
            model_options=redact_model_options(self.model_options),
            scheduler=self.scheduler and mask_embedded(self.scheduler),
        )

    def secrets(self) -> list[str]:
        texts = [self.answer_model or "", *self.judge_models]
        in_models = [secret for text in texts for secret in embedded_secrets(text)]
        in_models += model_option_secrets(self.model_options)
        return in_models + [secret for system in self.adapters for secret in system.secrets()]


def format_options(options: Mapping[str, str]) -> str:
    def quoted(value: str) -> str:
        plain = value == value.strip() and not re.search(r'[",]', value)
        return value if plain else '"' + value.replace('"', '""') + '"'

    return ",".join(f"{key}={quoted(value)}" for key, value in options.items())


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
