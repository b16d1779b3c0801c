"""Classifies an exception from any SDK by its attributes, so that no SDK has to be imported."""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from membench.errors import describe
from membench.redaction import Scrubber, mask_embedded

_LONGEST_DETAIL = 400


class Kind(Enum):
    UNREACHABLE = auto()  # The request was never sent.
    LOST = auto()  # It was sent, and no reply came.
    THROTTLED = auto()
    SERVER = auto()
    KEY = auto()
    QUOTA = auto()
    NO_MODEL = auto()
    DAILY_QUOTA = auto()  # Of one model.
    OVER_RATE_LIMIT = auto()  # The request alone is more than a minute's allowance, so no wait helps.
    OUT_OF_TOKENS = auto()  # The reply limit was reached before any answer.
    OVERFLOW = auto()
    FILTERED = auto()
    OTHER = auto()


TRANSIENT = frozenset({Kind.UNREACHABLE, Kind.LOST, Kind.THROTTLED, Kind.SERVER})

_UNREACHABLE = re.compile(
    r"ConnectError|ConnectTimeout|ConnectionTimeout|PoolTimeout|ConnectionRefused|ClientConnector|"
    r"NewConnectionError|gaierror|ProxyError"
)
_LOST = re.compile(
    r"Timeout|ConnectionError|NetworkError|RemoteProtocolError|Disconnected|IncompleteRead|"
    r"ClientPayloadError|ChunkedEncodingError|DecodingError"
)
# What a body says outranks its status: servers disagree about which status goes with which cause.
_WORDINGS = {
    Kind.THROTTLED: r"in_flight_budget_exhausted|after in-flight requests settle",
    Kind.QUOTA: r"insufficient_quota|billing_hard_limit|credit balance is too low|"
    r"reached your specified [\w ]{0,20}usage limits",
    Kind.DAILY_QUOTA: r"quotaId\W+\w*PerDay",
    Kind.OVER_RATE_LIMIT: r"request too large.{0,200}tokens per min",
    Kind.OUT_OF_TOKENS: r"max_tokens or model output limit was reached",
    Kind.KEY: r"invalid_api_key|API_KEY_INVALID|API key not valid",
    Kind.OVERFLOW: r"context_length_exceeded|maximum context length|exceed\w* [\w' ]{0,30}context|"
    r"(prompt|input) is too long|request too large|input token count.{0,30}exceeds|"
    r"longer than the context length|is too large to process",
    Kind.FILTERED: r"content_filter|content_policy|content management policy|requires moderation|was flagged",
    Kind.NO_MODEL: r"model_not_found|DeploymentNotFound|(unknown|invalid|no such) model|not a valid model|"
    r"\bmodel\b\W*\S*\W*(does not exist|not found|is not found)",
}
_OUT_OF_CREDIT = re.compile(r"\bcredits?\b|usage limit", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_PATTERNS = {kind: re.compile(wording, re.IGNORECASE) for kind, wording in _WORDINGS.items()}


class BadReply(Exception):
    """A reply that came with HTTP 200 but holds an error, or nothing of use."""

    def __init__(self, body: object, status_code: int = 500) -> None:
        super().__init__(body)
        self.body, self.status_code = body, status_code


@dataclass(frozen=True)
class Fault:
    kind: Kind
    detail: str  # One line, not yet scrubbed of keys.
    status: int | None = None
    retry_after_s: float | None = None

    def shown(self, scrub: Scrubber) -> str:
        return clipped(self.detail, scrub)


class ClassifiedError(Exception):
    """Stands for an error that was raised and classified in a memory system's own process."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail)
        self.fault = fault


def clipped(text: str, scrub: Scrubber) -> str:
    """Shorten outside text to one line. Keys are masked first, or the cut could leave half of one."""
    line = mask_embedded(" ".join(scrub(text)[: 4 * _LONGEST_DETAIL].split()))
    return line if len(line) <= _LONGEST_DETAIL else line[:_LONGEST_DETAIL] + "…"


def classify(error: BaseException) -> Fault:
    if isinstance(error, ClassifiedError):
        return error.fault
    chain = list(_chain(error))
    for link in chain:
        if status := _status(link):
            return _http_fault(link, status)
        if _is_a(link, _UNREACHABLE) or _is_a(link, _LOST):
            # Wrappers such as APIConnectionError leave it to their cause to say whether anything was sent.
            if unsent := [cause for cause in chain if _is_a(cause, _UNREACHABLE)]:
                return Fault(Kind.UNREACHABLE, describe(unsent[0]))
            timed_out = any("Timeout" in type(cause).__name__ for cause in chain)
            return Fault(Kind.LOST, "timed out" if timed_out else f"connection lost ({describe(link)})")
    return Fault(Kind.OTHER, describe(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is_a(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(names.search(kind.__name__) for kind in type(error).__mro__)


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            value = getattr(holder, name, None)
            if isinstance(value, int) and 300 <= value < 600:
                return value
    return None


def _http_fault(error: BaseException, status: int) -> Fault:
    body = _body(error)
    text = body if isinstance(body, str) else json.dumps(body, default=str)
    heading = "bad reply" if isinstance(error, BadReply) else f"HTTP {status}"
    detail = f"{heading}: {message}" if (message := _message(body)) else heading
    wait_s = _retry_after(error)
    if wait_s is None and (delay := _RETRY_DELAY.search(text[:4000])):
        wait_s = float(delay[1])
    return Fault(_kind(status, text[:4000]), detail, status, wait_s)


def _kind(status: int, text: str) -> Kind:
    if status == 401:
        return Kind.KEY
    # A validation error quotes the request, whose words mean nothing here.
    if status != 422 and (said := [kind for kind, pattern in _PATTERNS.items() if pattern.search(text)]):
        if status == 429 and said[0] is Kind.OVERFLOW:  # A rate limit, whatever it says of the context.
            return Kind.OVER_RATE_LIMIT if "too large" in text.lower() else Kind.THROTTLED
        return said[0]
    if status == 403 and _OUT_OF_CREDIT.search(text):  # As Zep says it.
        return Kind.QUOTA
    if status in {408, 425} or status >= 500:
        return Kind.SERVER
    return {402: Kind.QUOTA, 403: Kind.KEY, 429: Kind.THROTTLED}.get(status, Kind.OTHER)


def _body(error: BaseException) -> Any:
    body = getattr(error, "body", None)  # Which may be only a part of the response.
    with suppress(Exception):  # There may be no response, or a streamed one that was never read.
        body = error.response.text or body  # type: ignore[attr-defined]
    if body is None:
        return str(error)
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    with suppress(TypeError, ValueError):
        return json.loads(body)
    return body


def _message(body: Any) -> str:
    if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict) and "error" in body[0]:
        body = body[0]  # As Gemini sends it.
    if isinstance(body, dict):
        for name in ("error", "message", "detail"):
            if body.get(name):
                inner = body[name]
                return _message(body.get("message") or inner if isinstance(inner, str) else inner)
    return str(body).strip() if body else ""


def _retry_after(error: BaseException) -> float | None:
    given = getattr(error, "headers", None) or getattr(getattr(error, "response", None), "headers", None)
    headers = {str(name).lower(): str(value) for name, value in dict(given or {}).items()}
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit_s):
                return max(seconds, 0.0)
    with suppress(KeyError, ValueError, OverflowError):
        moment = parsedate_to_datetime(headers["retry-after"])
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time(), 0.0)
    return None
