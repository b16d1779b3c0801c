"""Typed access to what was read, with errors that name the file, the row and the cause."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from membench.benchmarks.reading.dates import BadDate, to_iso
from membench.errors import InputError

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """Reduce a field's name to a form in which `Session ID`, `sessionId` and `session_id` are equal."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", name)).casefold()


def scalar_text(value: object) -> str:
    """Write a string, number or boolean as text, with 5.0 as "5" and True as "true"."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Record:
    """A value and its place in a file. Of several field names, the first that has a value is used."""

    __slots__ = ("_label", "_parent", "value")

    def __init__(self, value: Any, where: str, parent: "Record | None" = None) -> None:
        self.value = value
        self._label = where
        self._parent = parent

    @property
    def where(self) -> str:
        return f"{self._parent.where}, {self._label}" if self._parent else self._label

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def has(self, *names: str) -> bool:
        return self._find(names) is not None

    def names(self, *names: str) -> bool:
        """Whether the field is there at all, even empty."""
        return not {field_key(name) for name in names}.isdisjoint(map(field_key, self._object()))

    def get(self, *names: str) -> Any:
        """Return the field's raw value, or None."""
        key = self._find(names)
        return None if key is None else self.value[key]

    def child(self, *names: str) -> "Record":
        key = self._find(names)
        if key is None:
            raise self._missing(names)
        return Record(self.value[key], key, self)

    def text(self, *names: str, default: str | None = None) -> str:
        """Return the field as text, even if it is a number. Without a default, the field is required."""
        key = self._find(names)
        if key is not None:
            value = self.value[key]
            return value if isinstance(value, str) else Record(value, key, self).as_text()
        if default is None:
            raise self._missing(names)
        return default

    def texts(self, *names: str) -> list[str]:
        return [value.as_text() for value in self.one_or_many(*names)]

    def one_or_many(self, *names: str) -> list["Record"]:
        """Return a list's elements without the nulls, a single value as a list, or [] for an absent field."""
        if not self.has(*names):
            return []
        field = self.child(*names)
        values = field.elements() if isinstance(field.value, list) else [field]
        return [value for value in values if value.value is not None]

    def items(self, *names: str, required: bool = True) -> list["Record"]:
        """Return the elements of a field that holds a list."""
        return self.child(*names).elements() if required or self.has(*names) else []

    def date(self, *names: str) -> str | None:
        """Return the field as an ISO 8601 date, or None if it is absent."""
        return self.child(*names).as_date() if self.has(*names) else None

    def as_text(self) -> str:
        if self.value is None or isinstance(self.value, list | dict):
            raise self._expected("text")
        return scalar_text(self.value)

    def as_date(self) -> str:
        try:
            return to_iso(self.as_text())
        except BadDate as error:
            raise self.error(str(error)) from None

    def elements(self) -> list["Record"]:
        if not isinstance(self.value, list):
            raise self._expected("a list")
        return [Record(value, f"item {number}", self) for number, value in enumerate(self.value, 1)]

    def entries(self) -> Iterator[tuple[str, "Record"]]:
        return ((key, Record(value, key, self)) for key, value in self._object().items())

    def _object(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise self._expected("an object with named fields")
        return self.value

    def _find(self, names: tuple[str, ...]) -> str | None:
        fields = self._object()
        for name in names:
            if name in fields:
                if _is_filled(fields[name]):
                    return name
                continue
            wanted = field_key(name)
            for key, value in fields.items():
                if field_key(key) == wanted and _is_filled(value):
                    return key
        return None

    def _missing(self, names: tuple[str, ...]) -> InputError:
        if self.names(*names):
            return self.error(f"the field {names[0]!r} is empty.")
        found = ", ".join(key[:40] for key in list(self._object())[:12]) or "none"
        return self.error(f"the field {names[0]!r} is missing. Its fields are: {found}.")

    def _expected(self, wanted: str) -> InputError:
        kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
        return self.error(f"expected {wanted}, but found {kinds.get(type(self.value), 'a number')}.")


def _is_filled(value: Any) -> bool:
    return bool(value) and not value.isspace() if isinstance(value, str) else value is not None
