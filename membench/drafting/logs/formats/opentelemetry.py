"""Reads OpenTelemetry spans that follow the GenAI conventions: OTLP's JSON, Jaeger's, or an SDK's own."""

import re
from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.chat import Fields
from membench.drafting.logs.excerpts import (
    PERSON,
    Excerpt,
    LogFormat,
    LogState,
    decoded,
    inside,
    objects,
)
from membench.drafting.logs.formats.traces import Step, step_excerpt
from membench.drafting.logs.layout import THREAD

_THREAD = ("gen_ai.conversation.id", *THREAD)
_PERSON = (*PERSON[:5], "user.hash", "user.email")
_OWN_PERSON = (".user_id", ".user.id")  # As in `myapp.user_id`.
# Earlier conventions spread each message over numbered attributes.
_NUMBERED = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d+)\.(?:message\.)?(role|content)"
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")
_MODEL_CALLS = ("", "chat", "text_completion", "generate_content")


def _is_span(fields: Fields) -> bool:
    has_id = fields.word("span_id") or inside(fields.get("context"), "span_id")
    timed = fields.word("start_time_unix_nano", "operation_name") or fields.get("attributes") is not None
    return bool(has_id and timed)


def _read_span(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    span = Fields(record, record.get("context"))
    attributes = _attributes(span.get("attributes", "tags"))
    events = [(str(e.get("name")), _attributes(e.get("attributes"))) for e in objects(span.get("events"))]
    fields = Fields(attributes, *(held for _, held in events))
    sides = _numbered(attributes) or _of_events(events) or ([], [])
    request = fields.get("gen_ai.input.messages") or sides[0] or fields.get("gen_ai.prompt")
    reply = fields.get("gen_ai.output.messages") or sides[1] or fields.get("gen_ai.completion")
    operation = fields.word("gen_ai.operation.name")
    step: Step = "call" if request and operation in _MODEL_CALLS else None
    if request and operation == "invoke_agent":
        step = "call" if span.word("parent_span_id", "parent_id") else "request"
    yield step_excerpt(
        step,
        request,
        reply,
        state,
        person=state.person(fields, [*_PERSON, *(name for name in attributes if name.endswith(_OWN_PERSON))]),
        thread=fields.word(*_THREAD),
        date=span.word("start_time_unix_nano", "start_time"),
        trace=span.word("trace_id"),
    )


def _attributes(held: Any) -> dict[str, Any]:
    held = decoded(held)
    if isinstance(held, dict):
        return held
    return {str(pair.get("key")): _value(pair.get("value")) for pair in objects(held)}


def _value(typed: Any) -> Any:
    """Return the plain value of OTLP's `{"stringValue": ...}` and its like."""
    if not isinstance(typed, dict):
        return typed
    if "arrayValue" in typed:
        return [_value(item) for item in objects(inside(typed, "arrayValue", "values"))]
    if "kvlistValue" in typed:
        return _attributes(inside(typed, "kvlistValue", "values"))
    return next(iter(typed.values()), None)


def _numbered(attributes: dict[str, Any]) -> tuple[list[Any], list[Any]] | None:
    asked: dict[int, dict[str, Any]] = {}
    answered: dict[int, dict[str, Any]] = {}
    for name, value in attributes.items():
        if match := _NUMBERED.fullmatch(name):
            side = asked if (match[1] or match[2]) in ("prompt", "input") else answered
            side.setdefault(int(match[3]), {})[match[4]] = _parts(value)
    first_choice = [answered[min(answered)]] if answered else []
    return ([asked[number] for number in sorted(asked)], first_choice) if asked else None


def _of_events(events: list[tuple[str, dict[str, Any]]]) -> tuple[list[Any], list[Any]] | None:
    asked, answered = [], []
    for name, held in events:
        if match := _MESSAGE_EVENT.fullmatch(name):
            asked.append({"role": match[1], "content": _parts(held.get("content"))})
        elif name == "gen_ai.choice":
            answered.append(_parts(held.get("message", held.get("content"))))
    return (asked, answered[:1]) if asked else None


def _parts(content: Any) -> Any:
    """Parse a message's content if it is a list of parts saved as JSON. Other content is left as it is."""
    parts = decoded(content)
    first = Fields(parts, *objects(parts)[:1])
    return parts if first.word("type", "text", "role") or first.get("toolUse", "toolResult") else content


OPENTELEMETRY = LogFormat("OpenTelemetry spans", _is_span, _read_span)
