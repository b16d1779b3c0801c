"""Finds what was said in a model's request or reply, in the shapes that SDKs and frameworks log."""

from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.chat import ROLE, SPEAKER, TEXT, Fields, read_message, role_named, text_of
from membench.drafting.logs.excerpts import LogMessage, LogState, decoded, objects

TOOLS = "system and tool messages"
PARTS = "images, files and other parts without text"
EMPTY = "messages without text"
BRANCHES = "messages on abandoned branches"
HIDDEN = "hidden messages"

_AUTHOR = tuple(name for name in SPEAKER if name != "name")  # Tools and files have a `name` too.
# Where a request or a reply keeps its messages, likeliest first.
_HOLDERS = {
    "user": (
        *("messages", "contents", "new_message", "input", "inputs", "question", "query", "prompt"),
        *("user_message", "user_input", "message", "text", "content", "prompts", "args", "kwargs", "body"),
    ),
    "assistant": (
        *("messages", "choices", "generations", "candidates", "message", "output", "outputs", "answer"),
        *("response", "reply", "completion", "result", "content", "text", "body"),
    ),
}
_ALTERNATIVES = ("choices", "generations", "candidates")  # Only the first was shown to the user.


def text_in(content: Any, state: LogState) -> str:
    text, parts_left_out = text_of(content)
    state.left_out[PARTS] += parts_left_out
    return text


def message_of(fields: Fields, state: LogState, stated: str = "") -> list[LogMessage]:
    """Read one message, or none if nothing was said in it. Whoever is not the assistant is a user."""
    said = read_message(fields, stated)
    role = state.roles.named(said.stated_role, said.speaker) or said.role
    text = said.text
    if said.role == "tool" and role != "tool":  # The user says that "system" is their assistant, say.
        text = text_in(fields.content(), state)
    state.left_out[PARTS] += said.parts_left_out
    if role == "tool" or (role == "assistant" and _is_tool_call(text)):
        state.left_out[TOOLS] += 1
    elif text:
        state.roles.note(said, role)
        role = role or "user"
        name = said.speaker if said.speaker and not role_named(said.speaker) else role
        if fields.word("timestamp_ms") and fields.word("sender_name"):
            name, text = _as_utf8(name), _as_utf8(text)
        return [LogMessage(role, name, text, said.date)]
    else:
        state.left_out[TOOLS if fields.get("tool_calls", "function_call") else EMPTY] += 1
    return []


def _is_tool_call(text: str) -> bool:
    """Whether a reply is only its tool calls, saved as JSON."""
    calls = decoded(text) if text.startswith(("[", "{")) else None
    calls = objects(calls if isinstance(calls, list) else [calls])
    return bool(calls) and all("id" in call and role_named(str(call.get("type"))) == "tool" for call in calls)


def _as_utf8(text: str) -> str:
    """Repair text from Messenger's export, which writes each byte of UTF-8 as a character of its own."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def exchange(request: Any, reply: Any, state: LogState) -> list[LogMessage]:
    """Return the messages of a request, then those that its reply adds."""
    asked = list(messages_in(decoded(request), "user", state))
    answered = list(messages_in(decoded(reply), "assistant", state))
    # An agent's reply is often its whole state, with the request in it.
    repeats = asked and any(asked[-1].text == m.text for m in answered if m.role == "user")
    return answered if repeats else asked + answered


def messages_in(value: Any, role: str, state: LogState) -> Iterator[LogMessage]:
    """Yield the messages in a value of any shape. Text that names no role gets `role`."""
    if isinstance(value, str):
        if value.strip():
            state.roles.has_assistant |= role == "assistant"
            yield LogMessage(role, role, value.strip())
    elif isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and role_named(value[0][:40]):
            value = [{"role": value[0], "content": value[1]}]
        for item in value:
            yield from messages_in(item, role, state)
    elif isinstance(value, dict):
        yield from _messages_in_object(value, role, state)


def _messages_in_object(value: dict[str, Any], role: str, state: LogState) -> Iterator[LogMessage]:
    fields = Fields(value)
    stated = fields.word("role") or (fields.word(*ROLE) if fields.get(*TEXT) is not None else "")
    if "lc" in value and isinstance(value.get("id"), list) and value["id"]:  # A serialised LangChain object.
        fields = Fields(value.get("kwargs"))
        stated = str(value["id"][-1]) if role_named(str(value["id"][-1])) else fields.word("role")
    elif not stated and role_named(fields.word("type")):
        fields, stated = Fields(value.get("data"), value), fields.word("type")
    if stated or (fields.word(*_AUTHOR) and (fields.get(*TEXT) is not None or fields.date())):
        yield from message_of(fields, state, stated)
    elif fields.word("type") not in ("", "ChatGeneration", "ChatGenerationChunk", "Generation", "LLMResult"):
        yield from messages_in(text_in(value, state), role, state)
    else:
        if role == "user":
            yield from messages_in(fields.get("chat_history", "history"), role, state)
        for name in _HOLDERS[role]:
            held = fields.get(name)
            held = held[:1] if name in _ALTERNATIVES and isinstance(held, list) else held
            if isinstance(held, dict) and held.get("parts") and not held.get("role"):
                held = held | {"role": role}
            if found := list(messages_in(held, role, state)):
                yield from found
                return
