"""The log formats, and the search for their records in a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import file_format, open_json, read_records
from membench.benchmarks.reading.json_stream import JsonStream
from membench.drafting.logs.excerpts import DATE, PERSON, THREAD, Fields, LogFormat
from membench.drafting.logs.formats.chat import MESSAGE_LISTS, PAIRS, SHAREGPT, TABLE
from membench.drafting.logs.formats.opentelemetry import OPENTELEMETRY
from membench.drafting.logs.formats.personal import CHATGPT, CLAUDE
from membench.drafting.logs.formats.slack import SLACK
from membench.drafting.logs.formats.traces import LANGFUSE, LANGSMITH
from membench.drafting.logs.messages import ROLE, SPEAKER, TEXT

EXPORTS = (CHATGPT, CLAUDE, LANGSMITH, OPENTELEMETRY, LANGFUSE, SLACK)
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
    outer: dict[str, Any]  # The fields of the objects round it.


def find_records(path: Path) -> Iterator[DetectedRecord]:
    """Every record of a file, also those inside a wrapper such as `{"data": [...]}`."""
    large = path.stat().st_size > _DECODED_WHOLE_BYTES
    if large and file_format(path) == "{" and path.suffix.lower() == ".json":
        with open_json(path) as stream:
            yield from _streamed(stream, str(path), {})
            while stream.peek():
                yield from _unwrapped(stream.record(), {})
    else:
        for record in read_records(path, _COLUMNS):
            yield from _unwrapped(record, {})


def _streamed(stream: JsonStream, where: str, outer: dict[str, Any]) -> Iterator[DetectedRecord]:
    rest: dict[str, Any] = {}
    wraps = False
    for key in stream.keys():  # noqa: SIM118
        if key not in _WRAPPERS or stream.peek() != "[":
            rest[key] = stream.record(key[:40]).value
            continue
        wraps = True
        if key in _SPAN_GROUPS:
            for _ in stream.members("[", "]", "a list"):
                yield from _streamed(stream, where, outer)
        else:
            for item in stream.items():
                yield from _unwrapped(item, outer | rest)
    yield from (found for found in _unwrapped(Record(rest, where), outer) if found.format or not wraps)


def _unwrapped(record: Record, outer: dict[str, Any]) -> Iterator[DetectedRecord]:
    if isinstance(record.value, list):
        record = Record({"messages": record.value}, record.where)
    if not isinstance(record.value, dict):
        yield DetectedRecord(None, record, outer)
        return
    fields = Fields(record.value)
    known = next((candidate for candidate in FORMATS if candidate.recognises(fields)), None)
    wrappers = [] if known else [key for key in _WRAPPERS if isinstance(record.value.get(key), list | dict)]
    if not wrappers:
        yield DetectedRecord(known, record, outer)
    for key in wrappers:
        held = record.child(key)
        for item in held.elements() if isinstance(held.value, list) else [held]:
            yield from _unwrapped(item, outer | {k: v for k, v in record.value.items() if k not in wrappers})
