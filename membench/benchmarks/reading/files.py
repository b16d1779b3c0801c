"""Reads every input file, whatever its format. Every reader streams, and yields `fields.Record`s."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from membench.benchmarks.reading.decoding import clean, open_text, unreadable
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.json_stream import JsonStream
from membench.benchmarks.reading.tables import table_records
from membench.benchmarks.reading.unpacking import Allowance
from membench.errors import InputError

DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
_TABLES = {".csv", ".tsv"}
_JSON_LINES = {".jsonl", ".ndjson"}
_SLOW_TO_HASH = 32_000_000


def read_records(path: Path, columns: Collection[str] = ()) -> Iterator[Record]:
    """Yield the elements of a JSON list, the lines of JSON Lines, one object, or the rows of a table.

    The content decides the format. `columns` are names by which to recognise the header row of a CSV file.
    """
    kind = file_format(path)
    if kind == "parquet":
        yield from _parquet_records(path)
    elif kind == "table":
        with open_text(path) as text:
            yield from table_records(text, str(path), columns)
    else:
        with open_json(path) as stream:
            yield from _json_records(stream, by_line=path.suffix.lower() in _JSON_LINES)


def read_entries(path: Path) -> Iterator[tuple[str, Record]]:
    """Yield the keys and values of a file that holds one JSON object."""
    with open_json(path) as stream:
        for key in stream.keys():  # noqa: SIM118
            yield key, stream.record(key[:40])
        stream.finish()


def read_json(path: Path) -> Record:
    """Read a whole JSON file as one record."""
    with open_json(path) as stream:
        record = stream.record()
        stream.finish()
    return Record(record.value, str(path))


@contextmanager
def open_json(path: Path) -> Iterator[JsonStream]:
    with open_text(path) as text:
        yield JsonStream(text, str(path))


def file_format(path: Path) -> str:
    """Return "parquet", "table" or, for JSON, its first character: "[" or "{"."""
    try:
        with path.open("rb") as raw:
            if raw.read(4) == b"PAR1":
                return "parquet"
    except OSError as error:
        raise unreadable(path, error) from None
    with open_json(path) as stream:
        first = stream.peek()
    if not first:
        raise InputError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if first == "{" or (first == "[" and suffix not in _TABLES):
        return first
    return "{" if suffix in {".json", *_JSON_LINES} else "table"


def sha256_of(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size < _SLOW_TO_HASH:
            return _digest(path)
        return _remembered_digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise unreadable(path, error) from None


def sha256_of_all(paths: Iterable[Path]) -> str:
    """Hash several files together, in the order given. A single file gets its own hash."""
    digests = [sha256_of(path) for path in paths]
    return digests[0] if len(digests) == 1 else hashlib.sha256("\n".join(digests).encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=64)
def _remembered_digest(path: Path, *version: int) -> str:
    return _digest(path)


def _json_records(stream: JsonStream, *, by_line: bool) -> Iterator[Record]:
    if stream.peek() == "[" and not by_line:
        yield from stream.items()
        stream.finish()
        return
    first = stream.record()
    if isinstance(first.value, list) and not stream.peek():
        yield from first.elements()
        return
    yield first
    del first
    while stream.peek():
        yield stream.record()


def _parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            allowance = Allowance(path, path.stat().st_size)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            chunks = (group.column(at) for group in groups for at in range(group.num_columns))
            allowance.require(sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks))
            for number, batch in enumerate(file.iter_batches(batch_size=1), 1):
                # A dictionary stores a value once, however many rows repeat it.
                row = json.dumps(batch.to_pylist()[0], default=str, ensure_ascii=False)
                allowance.use(len(row))
                yield Record(clean(json.loads(row)), f"{path}, row {number}")
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
