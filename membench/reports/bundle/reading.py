"""Reads a bundle's records, within limits of size, and refuses any that does not fit the rest."""

import gzip
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from membench.benchmarks.reading.unpacking import Allowance
from membench.errors import InputError
from membench.reports.bundle.records import (
    BLOBS,
    FORMAT,
    KINDS,
    MOST_LINE_BYTES,
    MOST_LINES,
    MOST_OF_EACH,
    Header,
    Packed,
    Record,
)
from membench.spec import RunSpec
from membench.validation import explain_invalid

T = TypeVar("T", bound=Record)
_UPGRADE = "Upgrade membench to open it."
# The fields that name something, by the kind of record that defines it.
_DEFINES = {"question": ("id", "case_id"), "pass": ("number",), **dict.fromkeys(BLOBS, ("key",))}
_REFERS_TO = {
    "question_id": ("question", "id"),
    "case_id": ("question", "case_id"),
    "pass_number": ("pass", "number"),
    "system": ("bundle", "system"),
    "repeat": ("bundle", "repeat"),
    **{f"{kind}_key": (kind, "key") for kind in BLOBS},
}


class Flaw(Exception):
    """A sentence on what is wrong with a bundle."""


class Reader:
    """Reads one bundle. `sha256` is its content's hash, known once `records` has run to its end."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._allowance = Allowance(name, file.seek(0, 2))
        file.seek(0)
        self._file, self._digest, self._number = gzip.GzipFile(fileobj=file), hashlib.sha256(), 0
        self._known: dict[tuple[str, str], set[Any]] = defaultdict(set)
        self._scores: set[str] = set()
        self.sha256 = ""
        self.header, self.spec = self._opening()

    def records(self) -> Iterator[tuple[str, Record, int]]:
        """Yield each record with its kind and its size in bytes, and check the checksum at the end."""
        while True:
            before = self._digest.copy()
            kind, fields, size = self._line()
            if kind == "end":
                break
            if kind not in KINDS:
                raise Flaw(f"Line {self._number:,} is of a kind that this release lacks. {_UPGRADE}")
            model = KINDS[kind].record
            record = self._validated(Packed if kind in BLOBS and "packed" in fields else model, fields)
            if isinstance(record, Packed):
                self._check_packed(model, record.packed)
            self._check_references(kind, record)
            yield kind, record, size
        self.sha256 = before.hexdigest()
        if fields.get("sha256") != self.sha256 or self._next_bytes():
            raise Flaw("It was changed after it was written: its checksum does not match.")

    def _opening(self) -> tuple[Header, RunSpec]:
        kind, fields, _ = self._line()
        if kind != "bundle":
            raise Flaw("It does not begin as one.")
        if isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise Flaw(f"It has format {version}, and this release reads up to {FORMAT}. {_UPGRADE}")
        header = self._validated(Header, fields)
        try:
            spec = RunSpec(**header.spec).redacted()
        except (InputError, TypeError) as error:
            raise Flaw(f"Its settings cannot be read. {error}") from None
        names = {system.name for system in header.plan.systems}
        if not 0 < len(names) == len(header.plan.systems) <= MOST_OF_EACH:
            raise Flaw(f"It must have 1 to {MOST_OF_EACH} systems, each with a name of its own.")
        self._known |= {("bundle", "system"): names, ("bundle", "repeat"): set(range(spec.repeats))}
        return header, spec

    def _line(self) -> tuple[str, dict[str, Any], int]:
        line = self._next_bytes()
        self._number += 1
        if not line:
            raise Flaw("It is cut short.")
        if len(line) > MOST_LINE_BYTES or self._number > MOST_LINES:
            raise Flaw(f"It may have {MOST_LINES:,} lines, of {MOST_LINE_BYTES // 10**6} MB each, at most.")
        self._allowance.use(len(line))
        self._digest.update(line)
        try:
            [(kind, fields)] = from_json(line, allow_inf_nan=False).items()
            return kind, {**fields}, len(line)
        except (ValueError, AttributeError, TypeError):
            raise Flaw(f"Line {self._number:,} is not a record.") from None

    def _next_bytes(self) -> bytes:
        try:
            return self._file.readline(MOST_LINE_BYTES + 1)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise Flaw(f"It is damaged, cut short or not gzipped ({error}).") from None

    def _validated(self, model: type[T], fields: dict[str, Any]) -> T:
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            raise Flaw(f"Line {self._number:,}: {explain_invalid(error)[:300]}") from None

    def _check_packed(self, model: type[Record], packed: bytes) -> None:
        """Validate packed data strictly, since it is stored just as it came."""
        unpacker = zlib.decompressobj()
        try:
            data = unpacker.decompress(packed, MOST_LINE_BYTES)
            self._allowance.use(len(data))
            _data_of(model).validate_json(data, strict=True)
            is_whole = unpacker.eof and not unpacker.unused_data
        except (zlib.error, ValidationError):
            is_whole = False
        if not is_whole:
            raise Flaw(f"The packed data on line {self._number:,} is damaged, too large or of another shape.")

    def _check_references(self, kind: str, record: Record) -> None:
        fields = vars(record)
        for name in _DEFINES.get(kind, ()):
            self._known[kind, name].add(fields[name])
        for name in _REFERS_TO.keys() & fields.keys():
            # The run that ingested may have had further conversations and repeats.
            exempt = fields[name] is None or (kind == "ingestion" and name != "system")
            if not exempt and fields[name] not in self._known[_REFERS_TO[name]]:
                raise Flaw(f"The {name} on line {self._number:,} names nothing in the bundle.")
        self._scores.update(fields.get("scores", ()))
        if len(self._scores) > MOST_OF_EACH:
            raise Flaw(f"It has more than {MOST_OF_EACH} names of scores.")
        if kind == "listing" and any(
            copy and copy >= at for at, (*_, copy) in enumerate(fields["data"] or ())
        ):
            raise Flaw(f"A memory on line {self._number:,} is called a copy of no earlier one.")


@cache
def _data_of(model: type[Record]) -> TypeAdapter[Any]:
    shape: Any = model.model_fields["data"].annotation
    return TypeAdapter(shape)
