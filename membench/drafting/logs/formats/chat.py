"""Reads lists of messages, as OpenAI and ShareGPT lay them out, and tables with a message in each row."""

from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.chat import DATE, ROLE, SPEAKER, TEXT, Fields, role_named
from membench.drafting.logs.excerpts import (
    FINEST_DATE,
    PERSON,
    Excerpt,
    LogFormat,
    LogState,
    decoded,
    inside,
    objects,
)
from membench.drafting.logs.layout import THREAD
from membench.drafting.logs.messages import exchange, message_of

# Columns that hold a user's message and the reply to it.
PAIRS = (
    *(("prompt", "response"), ("prompt", "completion"), ("input", "output"), ("user", "assistant")),
    *(("user_message", "assistant_message"), ("user_message", "bot_response"), ("message", "response")),
    *(("user_message", "assistant_response"), ("query", "response"), ("request", "response")),
)
_LISTS = ("messages", "conversation", "turns", "dialog", "dialogue", "chat_messages", "transcript")
_ROW_THREAD = (*THREAD, "conversation", "channel_id")
_DATES = (*FINEST_DATE, *DATE)
_REQUESTS = ("request", "body")
_MESSAGES_TO_SURVEY = 3
_AUTHORS = ("user", "username")  # They name a row's speaker if nothing else does, and otherwise its person.


def _message_list(fields: Fields) -> list[Any] | None:
    lists = (decoded(fields.get(name)) for name in _LISTS)
    requested = (inside(decoded(fields.get(name)), "messages") for name in _REQUESTS)
    return next((held for group in (lists, requested) for held in group if isinstance(held, list)), None)


def _read_list(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    own = Fields(record)
    listed, request = _message_list(own) or [], decoded(own.get(*_REQUESTS))
    first = next((m for m in objects(listed) if role_named(str(m.get("role"))) != "tool"), {})
    metadata = decoded(own.get("metadata")), inside(request, "metadata")
    fields = Fields(record, request, *metadata, outer)
    person = state.person(fields) or state.person(Fields(first), PERSON[:3])
    messages = exchange(listed, own.get("response", "completion") or {"choices": own.get("choices")}, state)
    date = fields.date(*FINEST_DATE) or Fields(first).date() or Fields(decoded(own.get("response"))).date()
    lists = (*_LISTS, *_REQUESTS), ("response", "completion", "choices")
    _mark_read(own, state, PERSON, THREAD, *lists)
    for message in objects(listed)[:_MESSAGES_TO_SURVEY]:
        _mark_read(Fields(message), state, PERSON[:3], TEXT, ROLE, SPEAKER)
    yield Excerpt(messages, person, fields.word(*THREAD), date)


def _mark_read(fields: Fields, state: LogState, person: tuple[str, ...], *others: tuple[str, ...]) -> None:
    dates = [("date",), ("time",)] if fields.word("date") and fields.word("time") else [_DATES]
    state.columns.mark_read(fields, () if state.group_by else person, ("metadata",), *dates, *others)


def _is_sharegpt(fields: Fields) -> bool:
    first = Fields(*objects(decoded(fields.get("conversations", "items")))[:1])
    return bool(first.word("from", "role")) and first.get("value", "content", "text") is not None


def _read_sharegpt(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, decoded(record.get("metadata")), outer)
    listed = objects(decoded(fields.get("conversations", "items")))
    messages = [message for item in listed for message in message_of(Fields(item), state)]
    _mark_read(fields, state, PERSON, (*THREAD, "id"), ("conversations", "items"))
    for message in listed[:_MESSAGES_TO_SURVEY]:
        _mark_read(Fields(message), state, (), TEXT, ROLE, SPEAKER)
    yield Excerpt(messages, state.person(fields), fields.word(*THREAD, "id"), fields.date(*FINEST_DATE))


def survey(record: Any, state: LogState) -> None:
    """Note the columns of a record and of its first messages, so that the unread ones can be listed."""
    state.columns.see(record)
    fields = Fields(record)
    for message in objects(_message_list(fields) or fields.get("conversations"))[:_MESSAGES_TO_SURVEY]:
        state.columns.see(message)


def _pair(fields: Fields) -> tuple[str, str] | None:
    return next((p for p in PAIRS if fields.get(p[1]) is not None and fields.get(p[0]) is not None), None)


def _is_row(fields: Fields) -> bool:
    unanswered = fields.get("prompt", "user_message") is not None
    return fields.get(*TEXT) is not None or bool(fields.word(*ROLE)) or unanswered or bool(_pair(fields))


def _read_row(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    own = Fields(record)
    fields = Fields(record, decoded(own.get("metadata")), outer)
    usual: tuple[str, ...] = PERSON
    pair = None if "text" in state.layout.columns else _pair(own)
    if not pair and own.get(*TEXT) is None and own.word("prompt", "user_message"):
        pair = ("", "")  # A prompt that got no reply.
    if pair:
        read: list[tuple[str, ...]] = [(pair[0], "prompt", "user_message"), (pair[1],)]
        messages = exchange(_cell(own.get(*read[0])), _cell(own.get(pair[1])), state)
        usual = tuple(name for name in PERSON if name not in pair)
    elif own.word(*ROLE, *SPEAKER):
        read = [TEXT, ROLE, SPEAKER]
        messages = message_of(Fields(_enveloped(own), record), state)
    else:
        read = [TEXT, _AUTHORS]
        messages = message_of(Fields(_enveloped(own), record, {"speaker": own.word(*_AUTHORS)}), state)
        usual = tuple(name for name in PERSON if name not in _AUTHORS)
    _mark_read(own, state, usual, _ROW_THREAD, *read)
    thread, person, date = fields.word(*_ROW_THREAD), state.person(fields, usual), fields.date(*FINEST_DATE)
    if not pair and not own.word(*ROLE):
        state.roles.note_unlabelled(record, thread or person)
    if len(messages) == 1 and date:
        messages = [messages[0]._replace(date="")]
    yield Excerpt(messages, person, thread, date, "conversation" if len(messages) > 2 else "row")


def _enveloped(row: Fields) -> Any:
    """Return the message inside a row such as `{"time": ..., "message": {"role": ..., "content": ...}}`."""
    return row.get("message") if inside(row.get("message"), "role") else None


def _cell(value: Any) -> Any:
    """Wrap a cell's text so that it is not parsed, unless it is JSON that holds messages."""
    holds_messages = not isinstance(value, str | int | float) or '"role"' in str(value)
    return value if holds_messages else [str(value)]


MESSAGE_LISTS = LogFormat("OpenAI-style messages", lambda f: _message_list(f) is not None, _read_list)
SHAREGPT = LogFormat("ShareGPT", _is_sharegpt, _read_sharegpt)
TABLE = LogFormat("table of messages", _is_row, _read_row)
