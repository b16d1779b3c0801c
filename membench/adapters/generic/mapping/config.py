"""The keys that every config has. The adapter decides what a step is: a request, a call or a command."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from membench.adapters.generic.mapping.placeholders import placeholders, require_known
from membench.adapters.loading.adapters_toml import read_toml
from membench.errors import InputError
from membench.validation import explain_invalid

Step = TypeVar("Step")
Arguments = Annotated[list[str], Field(min_length=1)]

ON_THIS_MACHINE = ("folder", "store", "namespace", "config_dir")
OF_AN_ITEM = ("id", "session", "memory_id")
_OF_A_QUESTION = ("query", "k", "date")


class ConfigTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Results(ConfigTable):
    """Where things are in JSON replies. Dots lead into nested objects."""

    list: str = ""
    text: str = ""
    id: str | None = None
    score: str | None = None
    date: str | None = None
    memory_id: str | None = None  # In the reply to `add`.
    answer: str | None = None  # In the reply to `answer`.

    @property
    def locates_hits(self) -> bool:
        """Whether the config says where hits are in JSON. If not, each line of a search's reply is a hit."""
        return bool(self.model_fields_set - {"memory_id", "answer"})


class Config(ConfigTable, Generic[Step]):
    everywhere: ClassVar[tuple[str, ...]] = ON_THIS_MACHINE
    in_add: ClassVar[tuple[str, ...]] = ("id", "session", "date", "text", "messages")

    name: str = Field(min_length=1)
    unit: Literal["turn", "session"] = "turn"
    timeout: float | None = Field(None, gt=0, le=86400)
    inherit_env: list[str] = []
    setup: list[Step] = []
    add: Step
    search: Step | None = None
    answer: Step | None = None
    forget: Step | None = None
    delete: Step | None = None
    close: Step | None = None
    results: Results = Results()

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if (self.search is None) == (self.answer is None):
            raise InputError("Give either search or answer.")
        own = {
            "add": self.in_add,
            "search": (*_OF_A_QUESTION, "word"),
            "answer": _OF_A_QUESTION,
            "forget": OF_AN_ITEM,
            "delete": OF_AN_ITEM,
        }
        for name, step in self.steps():
            require_known(name, step, (*self.always_known, *own.get(name, ())))
        if self.forget and placeholders(self.forget).isdisjoint(OF_AN_ITEM):
            raise InputError("forget must say what to remove, with {session}, {id} or {memory_id}.")
        if "memory_id" in placeholders(self) and self.results.memory_id is None:
            raise InputError("{memory_id} needs results.memory_id: where the id is in the reply to add.")
        return self

    @property
    def always_known(self) -> tuple[str, ...]:
        return (*self.everywhere, *self.inherit_env)

    def steps(self) -> Iterator[tuple[str, Step]]:
        yield from (("setup", step) for step in self.setup)
        for name in ("add", "search", "answer", "forget", "delete", "close"):
            if step := getattr(self, name):
                yield name, step

    def require_users(self, connection: Any, remedy: str = "") -> None:
        """Refuse a step that names no user, which on a shared server would mix cases or delete too much.

        `connection` is the URL and the headers, where one `{namespace}` serves for every step.
        """
        if "namespace" in placeholders(connection):
            return
        for name, step in self.steps():
            enough = {"namespace", *(OF_AN_ITEM if name in ("forget", "delete") else ())}
            if name not in ("setup", "close") and placeholders(step).isdisjoint(enough):
                raise InputError(
                    f"{name} has no {{namespace}}, so it would reach every user's memories. "
                    f"Put it in that step or in headers{remedy}."
                )


C = TypeVar("C", bound=Config[Any])


def read_config(kind: type[C], file: str) -> tuple[C, Path, str]:
    """Read and validate a config file. Return the config, its folder and the file's SHA-256."""
    path = Path(file).expanduser().absolute()
    table = read_toml(path)
    try:
        return kind.model_validate(table), path.parent, hashlib.sha256(path.read_bytes()).hexdigest()
    except ValidationError as error:
        raise InputError(f"Cannot use {path}. {explain_invalid(error)}") from None
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
