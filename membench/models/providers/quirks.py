"""Adapts requests to the parameters that a model accepts, and records each change for disclosure."""

import re
import threading
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from membench.models.retries.faults import Fault, Kind

THINKING_TOKENS = 8192
IMPOSED_MAX_TOKENS = 4096
JSON_MODE = {"type": "json_object"}

_LIMITS = ("max_tokens", "max_completion_tokens")
_SMALLEST_LIMIT = 64
_LIMIT_TOO_LARGE = re.compile(r"max_\w*tokens.{0,40}(too large|greater than|less than| > )", re.IGNORECASE)
_CONTEXT_SIZE = re.compile(r"maximum context length is (\d+)")
_PROMPT_SIZE = re.compile(r"(?:request has|prompt contains) (\d+) input tokens|\((\d+) in the messages")
_LARGEST_LIMIT = re.compile(r"supports at most (\d+) completion|> (\d+), which is the maximum")

_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed|deprecated",
    re.IGNORECASE,
)


class Quirk(StrEnum):
    """A change that a model's requests need. The value is what the scorecard says after its name."""

    NO_TEMPERATURE = "rejects the temperature asked for, so it ran at its default"
    NO_TOP_P = "rejects top_p, so none was sent"
    RENAMED_LIMIT = "rejects max_tokens, so the limit was sent as max_completion_tokens"
    NO_LIMIT = "rejects any limit on its reply, so none was sent"
    THINKS = f"ran out of tokens before it had answered, so it was allowed {THINKING_TOKENS:,} more"
    NO_JSON_MODE = "rejects JSON mode, so only the prompt asked for JSON"
    STRICT_SCHEMA = "takes only strict JSON schemas, so a system's schemas were made strict"
    NO_REASONING_WITH_TOOLS = "takes tools only without reasoning, so those calls had reasoning_effort=none"
    SMALLER_LIMIT = "has no room for the reply limit that was asked for, so a smaller one was sent"
    BOUNDED = (
        f"was limited to {IMPOSED_MAX_TOKENS:,} tokens a reply where a system set no limit, for the budget"
    )


_REJECTED = {
    "temperature": Quirk.NO_TEMPERATURE,
    "top_p": Quirk.NO_TOP_P,
    "max_tokens": Quirk.RENAMED_LIMIT,
    "max_completion_tokens": Quirk.NO_LIMIT,
}


class Quirks:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_model: dict[str, frozenset[Quirk]] = {}

    def of(self, model: str) -> frozenset[Quirk]:
        return self._by_model.get(model, frozenset())

    def add(self, model: str, quirks: Iterable[Quirk]) -> None:
        with self._lock:
            self._by_model[model] = self.of(model).union(quirks)

    def sentences(self) -> list[str]:
        with self._lock:
            return [f"{model} {quirk}." for model, quirks in self._by_model.items() for quirk in quirks]


def with_options(request: dict[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The request with the user's options, of which None removes a field.

    A limit is first sent as `max_tokens`. A server that wants the other name says so, whereas Ollama
    ignores that one in silence.
    """
    merged = {
        "max_tokens" if name in _LIMITS else name: value
        for name, value in (*request.items(), *options.items())
    }
    return {name: value for name, value in merged.items() if value is not None}


def sets_limit(options: Mapping[str, Any]) -> bool:
    return any(name in options for name in _LIMITS)


def adapted(request: dict[str, Any], quirks: frozenset[Quirk]) -> dict[str, Any]:
    body = dict(request)
    if Quirk.NO_JSON_MODE in quirks and body.get("response_format") == JSON_MODE:
        del body["response_format"]
    if Quirk.STRICT_SCHEMA in quirks and (schema := _lax_schema(body)):
        body["response_format"] = {"type": "json_schema", "json_schema": _closed(schema) | {"strict": True}}
    if Quirk.NO_REASONING_WITH_TOOLS in quirks and body.get("tools"):
        body["reasoning_effort"] = "none"
    for parameter, quirk in _REJECTED.items():
        if quirk in quirks and parameter in body:
            value = body.pop(parameter)
            if quirk is Quirk.RENAMED_LIMIT:
                body.setdefault("max_completion_tokens", value)
    return body


def _lax_schema(request: dict[str, Any]) -> dict[str, Any] | None:
    match request.get("response_format"):
        case {"json_schema": dict(schema)} if schema and schema.get("strict") is not True:
            return schema
    return None


def _closed(schema: Any) -> Any:
    """Forbid further properties in every object of a JSON schema, as strict mode requires."""
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    forbidden = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return forbidden | {name: _closed(inner) for name, inner in schema.items()}


def quirk_behind(fault: Fault, sent: dict[str, Any]) -> Quirk | None:
    """The quirk that would explain why a request was refused."""
    if fault.kind is not Kind.OTHER or fault.status not in {400, 422}:
        return None
    if sent.get("response_format") == JSON_MODE and re.search("response_format|json_object", fault.detail):
        return Quirk.NO_JSON_MODE
    if _lax_schema(sent) and re.search(r"\bstrict\b", fault.detail):
        return Quirk.STRICT_SCHEMA
    reasons_with_tools = sent.get("tools") and sent.get("reasoning_effort") != "none"
    if reasons_with_tools and "tools with reasoning_effort" in fault.detail:
        return Quirk.NO_REASONING_WITH_TOOLS
    for parameter, quirk in _REJECTED.items():
        # A limit can also be refused for its size, which dropping it must not answer.
        droppable = not parameter.startswith("max_") or _UNSUPPORTED.search(fault.detail)
        if parameter in sent and parameter in fault.detail and droppable:
            return quirk
    return None


def with_smaller_limit(request: dict[str, Any], fault: Fault) -> dict[str, Any] | None:
    """The request with a reply limit that may fit, if its limit and not its prompt was refused."""
    name = next((name for name in _LIMITS if isinstance(request.get(name), int)), None)
    if name is None or fault.kind not in {Kind.OVERFLOW, Kind.OTHER} or fault.status not in {400, 422}:
        return None
    limit, said = request[name], fault.detail
    if not (
        _LIMIT_TOO_LARGE.search(said) or (fault.kind is Kind.OVERFLOW and re.search(rf"\b{limit}\b", said))
    ):
        return None
    context, prompt = _number(_CONTEXT_SIZE, said), _number(_PROMPT_SIZE, said)
    room = context - prompt if context and prompt else _number(_LARGEST_LIMIT, said)
    smaller = room if room is not None and room < limit else limit // 2
    return {**request, name: smaller} if smaller >= _SMALLEST_LIMIT else None


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) if found else None


def reply_limit(request: dict[str, Any]) -> int | None:
    """Return the most output tokens that a chat request allows, or None if it sets no limit."""
    limits = [request.get(name) for name in _LIMITS]
    limit = max((value for value in limits if isinstance(value, int) and value > 0), default=None)
    choices = request.get("n")
    return limit and limit * (choices if isinstance(choices, int) and choices > 1 else 1)
