"""Fills a config's placeholders as text, JSON, a URL or a program's arguments, so that data stays data."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from membench.adapters.support.chunking import encodable
from membench.errors import CallFailed, InputError

Values = Mapping[str, Any]

_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{(\w+)\}")


def fill(template: str, values: Values) -> str:
    """Fill a template's placeholders, and leave alone any that the values contain.

    `{{word}}` stands for a literal `{word}`.
    """
    return _PLACEHOLDER.sub(lambda match: match[1] or as_text(values[match[2]]), template)


def fill_json(template: Any, values: Values) -> Any:
    """Fill the strings of a JSON template. One that is only a placeholder, such as "{k}", keeps its type."""
    if isinstance(template, dict):
        return {fill(key, values): fill_json(inner, values) for key, inner in template.items()}
    if isinstance(template, list):
        return [fill_json(inner, values) for inner in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    if whole and whole[2] and not isinstance(values[whole[2]], str):
        return values[whole[2]]
    return fill(template, values)


def fill_url(template: str, values: Values) -> str:
    """Fill a URL with percent-encoded values. Refuse one that would make a path segment "", "." or ".."."""
    url = fill(template, {name: quote(as_text(values[name]), safe="") for name in placeholders(template)})
    segments = (text.partition("?")[0].split("/") for text in (template, url))
    for written, filled in zip(*segments, strict=True):
        if filled != written and filled in ("", ".", ".."):
            raise CallFailed(f"{written} is {filled!r}, which cannot stand in a URL's path.")
    return url


def fill_arguments(templates: Sequence[str], values: Values) -> list[str]:
    """Fill a program's arguments, and put a space before data that it would read as a flag or `@file`."""
    arguments = []
    for template in templates:
        argument = fill(template, values)
        is_disguised = argument.startswith(("-", "@")) and not template.startswith(argument[0])
        arguments.append(f" {argument}" if is_disguised else argument)
    return arguments


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return encodable(value.replace("\0", " "))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def placeholders(template: Any) -> set[str]:
    """Return the names of the placeholders in a string, or anywhere in a list or table."""
    return {name for text in _strings(template) for _, name in _PLACEHOLDER.findall(text) if name}


def require_known(where: str, template: Any, known: Collection[str]) -> None:
    if unknown := placeholders(template).difference(known):
        offered = ", ".join(f"{{{one}}}" for one in known)
        name = min(unknown)
        hint = " To use a variable, name it in inherit_env." if name.isupper() else ""
        raise InputError(f"There is no placeholder {{{name}}} in {where}, only {offered}.{hint}")


def _strings(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, BaseModel):
        yield from _strings(template.model_dump())
    elif isinstance(template, dict):
        yield from _strings(list(template.items()))
    elif isinstance(template, list | tuple):
        for inner in template:
            yield from _strings(inner)
