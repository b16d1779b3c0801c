"""Reads an adapter's options from its constructor's keywords, and converts command-line text to them."""

import difflib
import inspect
import math
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from membench.adapters.protocol import AdapterInfo, Option
from membench.errors import InputError
from membench.redaction import is_secret

PYTHON_OPTION = "python"  # Names the interpreter, unless the class has a parameter of exactly this name.
_KINDS = (str, int, float, bool)
_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false"}


class Constructor:
    """The options that a class or factory accepts, read from its signature alone."""

    def __init__(self, cls: Callable[..., Any], info: AdapterInfo | None = None) -> None:
        info = info or AdapterInfo("", "")
        try:
            parameters = list(inspect.signature(cls).parameters.values())
        except ValueError:  # A subclass of a built-in type, such as dict.
            parameters = []
        named = [one for one in parameters if one.kind in {one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY}]
        self._takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
        self._allowed = {one.name: _allowed_types(cls, one) for one in named}
        self.options = {one.name: self._describe(one, info) for one in named}

    def arguments(self, adapter: str, given: Mapping[str, str]) -> dict[str, Any]:
        """Convert options given as text to the constructor's keywords. Raises InputError for a bad one."""
        values: dict[str, Any] = {}
        for key, text in given.items():
            name = key.replace("-", "_")
            if name in values:
                raise InputError(f"The adapter {adapter} is given the option {name} twice.")
            if name in self.options:
                values[name] = self._coerce(adapter, self.options[name], text)
            elif self._takes_any and name != PYTHON_OPTION:
                values[name] = text
            else:
                raise InputError(
                    f"The adapter {adapter} has no option {key}.{did_you_mean(name, self.options)} "
                    f"Its options: {', '.join([*self.options, 'label'])}."
                )
        for name, option in self.options.items():
            if option.required and name not in values:
                raise InputError(f"The adapter {adapter} needs the option {name}: {adapter}:{name}=VALUE.")
        return values

    def applied(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return every option's value, whether given or by default, as plain JSON."""
        values = {name: option.default for name, option in self.options.items()} | dict(arguments)
        return {
            name: str(value) if isinstance(value, Path) or value in (math.inf, -math.inf) else value
            for name, value in values.items()
            if value is None or isinstance(value, (*_KINDS, Path))
        }

    def _describe(self, parameter: inspect.Parameter, info: AdapterInfo) -> Option:
        allowed = self._allowed[parameter.name]
        literals = [value for one in allowed if typing.get_origin(one) is Literal for value in one.__args__]
        candidates = [*map(type, literals), *allowed, type(parameter.default)]
        kind = next((one for one in candidates if one in _KINDS), str)
        required = parameter.default is parameter.empty
        return Option(
            name=parameter.name,
            kind=float if kind is int and float in allowed else kind,
            default=None if required else parameter.default,
            help=info.option_help.get(parameter.name, ""),
            choices=tuple(map(str, literals)),
            required=required,
            secret=is_secret(parameter.name),
            local_only=parameter.name in info.local_options,
        )

    def _coerce(self, adapter: str, option: Option, text: str) -> Any:
        allowed = self._allowed[option.name]
        means_none = text == "" or (text.lower() == "none" and option.kind is not str)
        if means_none and type(None) in allowed:
            return None
        if Path in allowed and str not in allowed:
            return Path(text).expanduser()
        try:
            value = _TRUTH[text.lower()] if option.kind is bool else option.kind(text)
        except (KeyError, ValueError):
            value = None
        unusable = value is None or (isinstance(value, float) and not math.isfinite(value))
        if unusable or (option.choices and str(value) not in option.choices):
            expected = f"one of {', '.join(option.choices)}" if option.choices else _EXPECTED[option.kind]
            shown = "" if option.secret else f", not {text!r}"
            raise InputError(f"The option {option.name} of the adapter {adapter} must be {expected}{shown}.")
        return value


def require_at_least(adapter: str, least: int, **options: float | None) -> None:
    """Raise InputError if one of these options of the adapter is set, and is below `least`."""
    for name, value in options.items():
        if value is not None and value < least:
            raise InputError(f"The option {name} of the adapter {adapter} must be at least {least}.")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    names = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f" Did you mean {names[close[0]]}?" if close else ""


def _allowed_types(cls: Callable[..., Any], parameter: inspect.Parameter) -> tuple[Any, ...]:
    """Return the types that the parameter's annotation allows, or else the type of its default."""
    annotation = parameter.annotation
    if isinstance(annotation, str):
        holder = types.SimpleNamespace(__annotations__={"value": annotation})
        try:
            annotation = typing.get_type_hints(holder, vars(inspect.getmodule(cls)))["value"]
        except (AttributeError, NameError, SyntaxError, TypeError):
            annotation = parameter.empty
    if annotation is parameter.empty:
        return (Path if isinstance(parameter.default, Path) else type(parameter.default),)
    is_union = typing.get_origin(annotation) in {typing.Union, types.UnionType}
    return typing.get_args(annotation) if is_union else (annotation,)
