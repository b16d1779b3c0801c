"""Walks a JSON file one value at a time, at the speed of the standard library's decoder.

`ijson` would not do: it gives the line of neither a record nor an error, and it refuses NaN.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from membench.benchmarks.reading import decoding
from membench.benchmarks.reading.fields import Record
from membench.errors import InputError
from membench.spec import repeated

_CHUNK = 1 << 20
_MOST_CONTAINERS = 1_000_000  # In one record. Each takes some 150 bytes of memory, even if it is empty.
_LONGEST_TOKEN = 16  # An error this near the buffer's end may only be a token cut in two.
_CONTENT = re.compile(r"[^\s\ufeff\x1a\x1e]")  # Joined files leave byte-order marks between records.


def _unique_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the field {repeated(key for key, _ in pairs)[0][:40]!r} appears twice")
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unique_fields)


class JsonStream:
    def __init__(self, text: TextIO, name: str) -> None:
        self._text = text
        self._name = name
        self._buffer = ""
        self._at = 0
        self._line = 1  # Of `_at`.
        self._ended = False
        self._largest = 0

    def peek(self) -> str:
        """Return the next character that is not white space, or an empty string at the end."""
        while not (match := _CONTENT.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if self._ended:
                return ""
            self._read(_CHUNK)
        self._advance(match.start())
        return match[0]

    def record(self, label: str = "") -> Record:
        self.peek()
        where = f"{self._name}, line {self._line}" + (f" ({label})" if label else "")
        try:
            return Record(decoding.clean(self._decode()), where)
        except json.JSONDecodeError as error:
            raise self._broken(error, where) from None
        except RecursionError:
            raise InputError(f"{where}: {decoding.TooDeep()}.") from None
        except ValueError as error:
            if isinstance(error, UnicodeError):
                raise
            raise InputError(f"{where}: {str(error).partition(';')[0]}.") from None

    def items(self) -> Iterator[Record]:
        """Yield the elements of the list that comes next."""
        for number in self.members("[", "]", "a list"):
            yield self.record(f"record {number}")

    def keys(self) -> Iterator[str]:
        """Yield the keys of the object that comes next. Read each key's value before asking for the next."""
        seen = set()
        for _ in self.members("{", "}", "an object"):
            if self.peek() != '"':
                raise self._unexpected("a field name in double quotes")
            key = self.record()
            if key.value in seen:
                raise key.error(f"the field {key.value[:40]!r} appears twice.")
            seen.add(key.value)
            self._take(":", "a colon")
            yield key.value

    def finish(self) -> None:
        if self.peek():
            raise self._unexpected("the end of the file")

    def members(self, opening: str, closing: str, kind: str) -> Iterator[int]:
        """Counts the members of the list or object that comes next. Read each before asking for the next."""
        self._take(opening, kind)
        number = 0
        while self.peek() != closing:
            number += 1
            yield number
            if self.peek() != closing:
                self._take(",", f"a comma or {closing}")
        self._advance(self._at + 1)

    def _take(self, character: str, meaning: str) -> None:
        if self.peek() != character:
            raise self._unexpected(meaning)
        self._advance(self._at + 1)

    def _decode(self) -> Any:
        # Records are of a size, so reading ahead saves decoding most of them twice.
        if len(self._buffer) - self._at < self._largest:
            self._read(max(_CHUNK, self._largest))
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if self._ended or not self._may_be_cut(error):
                    raise
            else:
                self._check_size(end - self._at)
                if self._ended or end < len(self._buffer) - _LONGEST_TOKEN:
                    self._largest = max(self._largest, end - self._at)
                    self._advance(end)
                    return value
            held = len(self._buffer) - self._at
            self._check_size(held - _LONGEST_TOKEN)
            self._read(max(_CHUNK, min(2 * held, decoding.MAX_RECORD_CHARACTERS - held)))
            # Only what is known to be part of this record counts, so at most three times as many are decoded.
            if self._buffer.count("[", 0, held) + self._buffer.count("{", 0, held) > _MOST_CONTAINERS:
                raise ValueError("the record holds over a million lists and objects. Split it up")

    def _check_size(self, characters: int) -> None:
        if characters > decoding.MAX_RECORD_CHARACTERS:
            limit = decoding.MAX_RECORD_CHARACTERS // 10**6
            raise ValueError(f"the record is larger than the limit of {limit} MB. Split it up")

    def _may_be_cut(self, error: json.JSONDecodeError) -> bool:
        return error.msg.startswith("Unterminated") or error.pos >= len(self._buffer) - _LONGEST_TOKEN

    def _read(self, size: int) -> None:
        if not self._ended:
            more = self._text.read(size)
            self._ended = len(more) < size
            self._buffer = self._buffer[self._at :] + more
            self._at = 0

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _broken(self, error: json.JSONDecodeError, where: str) -> InputError:
        if error.msg.startswith("Unterminated") or not self._buffer[error.pos :].strip():
            return InputError(f"{where}: the JSON ends in the middle of this record. Is the file cut short?")
        line = self._line + self._buffer.count("\n", self._at, error.pos)
        near = self._buffer[error.pos : error.pos + 30].partition("\n")[0]
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        return InputError(f"{where}: this is not valid JSON: {cause} on line {line}, at {near!r}.")

    def _unexpected(self, wanted: str) -> InputError:
        near = self._buffer[self._at : self._at + 30].partition("\n")[0]
        found = f"found {near!r}" if near else "the file ends. Is it cut short?"
        return InputError(
            f"{self._name}, line {self._line}: expected {wanted}, but {found}" + "." * bool(near)
        )
