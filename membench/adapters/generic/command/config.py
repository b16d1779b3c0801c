"""The TOML file that describes a command-line memory tool, and how its placeholders are filled."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from membench.adapters.loading.adapters_toml import read_toml
from membench.errors import InputError
from membench.spec import explain_invalid

Arguments = Annotated[list[str], Field(min_length=1)]

_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{(\w+)\}")
_EVERYWHERE = ("folder", "namespace", "config_dir")
_IN_ADD = ("id", "session", "date", "text", "file")
_IN_QUESTION = ("query", "k", "date")
_FREE_TEXT = ("text", "query")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Results(_Table):
    """Where things are in the JSON that `search` prints. Dots lead into nested objects."""

    list: str = ""
    text: str
    id: str | None = None
    score: str | None = None
    date: str | None = None


class CommandConfig(_Table):
    name: str = Field("command", min_length=1)
    unit: Literal["turn", "session"] = "turn"
    timeout: float | None = Field(None, gt=0, le=86400)
    env: dict[str, str] = {}
    inherit_env: list[str] = []
    version: Arguments | None = None
    setup: list[Arguments] = []
    add: Arguments
    search: Arguments | None = None
    answer: Arguments | None = None
    close: Arguments | None = None
    results: Results | None = None  # Without it, each line that `search` prints is a hit.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.search is None) == (self.answer is None):
            raise InputError("Give either search or answer.")
        _require_known("env", list(self.env.values()), _EVERYWHERE)
        for step, arguments, extra in self._steps():
            _require_known(f"the program of {step}", arguments[:1], ("config_dir",))
            _require_known(step, arguments, (*_EVERYWHERE, *extra))
        _require_known("version", self.version or [], ("config_dir",))
        return self

    @property
    def programs(self) -> list[str]:
        return list(dict.fromkeys(arguments[0] for _, arguments, _ in self._steps()))

    def _steps(self) -> list[tuple[str, list[str], tuple[str, ...]]]:
        steps = [
            *(("setup", arguments, ()) for arguments in self.setup),
            ("add", self.add, _IN_ADD),
            ("search", self.search, _IN_QUESTION),
            ("answer", self.answer, _IN_QUESTION),
            ("close", self.close, ()),
        ]
        return [(step, arguments, extra) for step, arguments, extra in steps if arguments]


def read_config(path: Path) -> CommandConfig:
    table = read_toml(path)
    try:
        return CommandConfig.model_validate(table)
    except ValidationError as error:
        raise InputError(f"Cannot use {path}. {explain_invalid(error)}") from None
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None


def fill(template: str, values: Mapping[str, str]) -> str:
    """One pass, so that a placeholder inside the data stays as it is. `{{word}}` is a literal `{word}`."""
    return _PLACEHOLDER.sub(lambda match: match[1] or values[match[2]].replace("\0", " "), template)


def fill_arguments(templates: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """A space goes before data that a tool would read as a flag, or as `@file`."""
    arguments = []
    for template in templates:
        argument = fill(template, values)
        is_disguised = argument.startswith(("-", "@")) and not template.startswith(argument[0])
        arguments.append(f" {argument}" if is_disguised else argument)
    return arguments


def carries_text(templates: Sequence[str]) -> bool:
    return any(name in _FREE_TEXT for name in _names(templates))


def _names(templates: Sequence[str]) -> list[str]:
    return [name for template in templates for _, name in _PLACEHOLDER.findall(template) if name]


def _require_known(where: str, templates: Sequence[str], known: Sequence[str]) -> None:
    for name in _names(templates):
        if name not in known:
            offered = ", ".join(f"{{{one}}}" for one in known)
            raise InputError(f"There is no placeholder {{{name}}} in {where}, only {offered}.")
    for template in templates:
        if re.match(r"[-@]+\{(text|query)\}", template):
            raise InputError(f"{template} in {where} would let the data choose a flag or a file.")
