"""The log formats, and the search for their records in a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from membench.benchmarks.reading.chat import DATE, ROLE, SPEAKER, TEXT, Fields
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import file_format, open_json, read_records
from membench.benchmarks.reading.json_stream import JsonStream
from membench.benchmarks.reading.tables import NoHeader
from membench.drafting.logs.excerpts import PERSON, LogFormat
from membench.drafting.logs.formats.apps import CLAUDE_CODE, CODEX, LIBRECHAT, OPEN_WEBUI
from membench.drafting.logs.formats.chat import MESSAGE_LISTS, PAIRS, SHAREGPT, TABLE
from membench.drafting.logs.formats.opentelemetry import OPENTELEMETRY
from membench.drafting.logs.formats.personal import CHATGPT, CLAUDE
from membench.drafting.logs.formats.slack import SLACK
from membench.drafting.logs.formats.traces import LANGFUSE, LANGSMITH
from membench.drafting.logs.layout import THREAD, Columns

EXPORTS = (
    CHATGPT,
    CLAUDE,
    LIBRECHAT,
    OPEN_WEBUI,
    CLAUDE_CODE,
    CODEX,
    LANGSMITH,
    OPENTELEMETRY,
    LANGFUSE,
    SLACK,
)
FORMATS = (*EXPORTS, SHAREGPT, MESSAGE_LISTS, TABLE)  # The first that recognises a record reads it.

_COLUMNS = (
    *("text", "message", "content", "role", "user_id", "timestamp", "trace_id", "run_type"),
    *(*TEXT, *ROLE, *SPEAKER, *PERSON, *THREAD, *DATE, *(name for pair in PAIRS for name in pair)),
)
_SPAN_GROUPS = ("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans")
_WRAPPERS = (
    *("conversations", "sessions", "threads", "chats", "users", "data", "items", "results", "rows", "logs"),
    *("trace", "traces", "observations", "runs", "spans", *_SPAN_GROUPS),
)
_DECODED_WHOLE_BYTES = 8_000_000


class DetectedRecord(NamedTuple):
    format: LogFormat | None  # None for a record of no known shape.
    record: Record
    fields: Any  # The record's value, with the columns that the user named under their default names.
    outer: dict[str, Any]  # The fields of the objects round it.


def find_records(path: Path, columns: Columns) -> Iterator[DetectedRecord]:
    """Yield every record of a file, including those inside a wrapper such as `{"data": [...]}`."""
    large = path.stat().st_size > _DECODED_WHOLE_BYTES
    if large and file_format(path) == "{" and path.suffix.lower() == ".json":
        with open_json(path) as stream:
            yield from _streamed(stream, str(path), {}, columns)
            while stream.peek():
                yield from _unwrapped(stream.record(), {}, columns)
    else:
        for record in _records(path, columns):
            yield from _unwrapped(record, {}, columns)


def _records(path: Path, columns: Columns) -> Iterator[Record]:
    try:
        yield from read_records(path, (*_COLUMNS, *columns.chosen))
    except NoHeader:  # Its columns can still be listed, for the user to name.
        yield from read_records(path)


def _streamed(
    stream: JsonStream, where: str, outer: dict[str, Any], columns: Columns
) -> Iterator[DetectedRecord]:
    rest: dict[str, Any] = {}
    wraps = False
    for key in stream.keys():  # noqa: SIM118
        if key not in _WRAPPERS or stream.peek() != "[":
            rest[key] = stream.record(key[:40]).value
            continue
        wraps = True
        if key in _SPAN_GROUPS:
            for _ in stream.members("[", "]", "a list"):
                yield from _streamed(stream, where, outer, columns)
        else:
            for item in stream.items():
                yield from _unwrapped(item, outer | rest, columns)
    yield from (
        found for found in _unwrapped(Record(rest, where), outer, columns) if found.format or not wraps
    )


def _unwrapped(record: Record, outer: dict[str, Any], columns: Columns) -> Iterator[DetectedRecord]:
    if isinstance(record.value, list):
        record = Record({"messages": record.value}, record.where)
    if not isinstance(record.value, dict):
        yield DetectedRecord(None, record, record.value, outer)
        return
    renamed = columns.renamed(record.value)
    fields = Fields(renamed)
    known = next((candidate for candidate in FORMATS if candidate.recognises(fields)), None)
    wrappers = [] if known else [key for key in _WRAPPERS if isinstance(record.value.get(key), list | dict)]
    if not wrappers:
        yield DetectedRecord(known, record, renamed, outer)
    for key in wrappers:
        held = record.child(key)
        for item in held.elements() if isinstance(held.value, list) else [held]:
            yield from _unwrapped(
                item, outer | {k: v for k, v in record.value.items() if k not in wrappers}, columns
            )
