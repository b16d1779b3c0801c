"""Finds what was said in a model's request or reply, in the shapes that SDKs and frameworks log."""

from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.fields import field_key
from membench.benchmarks.reading.mending import Tally
from membench.drafting.logs.excerpts import Fields, LogMessage, decoded

TOOLS = "system and tool messages"
PARTS = "images, files and other parts without text"
EMPTY = "messages without text"
BRANCHES = "messages on abandoned branches"
HIDDEN = "hidden messages"

SPEAKER = ("speaker", "author", "sender", "from", "sender_name", "author_name", "name")
ROLE = ("role", "sender_type", "author_type", "direction")
TEXT = (
    *("content", "parts", "text", "message", "value", "body", "utterance"),
    *("message_text", "message_content", "message_body", "msg", "comment"),
)
_ROLES = {
    **dict.fromkeys(["user", "human", "customer", "client", "visitor", "prompter", "inbound"], "user"),
    **dict.fromkeys(["assistant", "ai", "bot", "gpt", "chatgpt", "model", "agent", "chatbot"], "assistant"),
    **dict.fromkeys(["bard", "bing", "support", "outbound"], "assistant"),
    **dict.fromkeys(["system", "developer", "tool", "function", "observation", "ipython"], "tool"),
    **dict.fromkeys(["function_call", "function_call_output", "function_response", "reasoning"], "tool"),
    **dict.fromkeys(["tool_call", "tool_use", "tool_result"], "tool"),
}
_ROLES_BY_KEY = {field_key(name): role for name, role in _ROLES.items()}
_TEXT_PARTS = {"text", "input_text", "output_text", "audio_transcription"}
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


def role_named(name: str) -> str | None:
    """ "user", "assistant" or "tool", for any of their usual names."""
    return _ROLES_BY_KEY.get(field_key(name).removesuffix("chunk").removesuffix("message"))


def text_of(content: Any, left_out: Tally) -> str:
    """The text of a message's content: a string, a part, or a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, (text_of(part, left_out) for part in content)))
    if not isinstance(content, dict):
        return "" if content is None else str(content).strip()
    kind = content.get("type") or content.get("content_type") or "text"
    text = content.get("text", content.get("content", content.get("parts")))
    if text is None or str(kind) not in _TEXT_PARTS or content.get("thought"):
        left_out[PARTS] += 1
        return ""
    return text_of(text.get("value") if isinstance(text, dict) else text, left_out)


def message_of(fields: Fields, left_out: Tally, stated: str = "") -> list[LogMessage]:
    """One message, or none if nobody said anything in it. Whoever is not the assistant is a user."""
    stated, speaker = stated or fields.word(*ROLE), fields.word(*SPEAKER)
    role = role_named(stated) or role_named(speaker) or "user"
    if role == "tool":
        left_out[TOOLS] += 1
    elif text := text_of(fields.get(*TEXT), left_out):
        name = speaker or stated
        return [LogMessage(role, name if name and not role_named(name) else role, text)]
    else:
        left_out[TOOLS if fields.get("tool_calls", "function_call") else EMPTY] += 1
    return []


def exchange(request: Any, reply: Any, left_out: Tally) -> list[LogMessage]:
    """The messages of a request, then those that its reply adds."""
    asked = list(messages_in(decoded(request), "user", left_out))
    answered = list(messages_in(decoded(reply), "assistant", left_out))
    # An agent's reply is often its whole state, with the request in it.
    repeats = asked and any(asked[-1].text == m.text for m in answered if m.role == "user")
    return answered if repeats else asked + answered


def messages_in(value: Any, role: str, left_out: Tally) -> Iterator[LogMessage]:
    """`role` is that of text which names none."""
    if isinstance(value, str):
        if value.strip():
            yield LogMessage(role, role, value.strip())
    elif isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and role_named(value[0][:40]):
            value = [{"role": value[0], "content": value[1]}]
        for item in value:
            yield from messages_in(item, role, left_out)
    elif isinstance(value, dict):
        yield from _messages_in_object(value, role, left_out)


def _messages_in_object(value: dict[str, Any], role: str, left_out: Tally) -> Iterator[LogMessage]:
    fields = Fields(value)
    stated = fields.word("role")
    if "lc" in value and isinstance(value.get("id"), list) and value["id"]:  # A serialised LangChain object.
        fields = Fields(value.get("kwargs"))
        stated = str(value["id"][-1]) if role_named(str(value["id"][-1])) else fields.word("role")
    elif not stated and role_named(fields.word("type")):
        fields, stated = Fields(value.get("data"), value), fields.word("type")
    if stated or (fields.word(*SPEAKER[:4]) and fields.get(*TEXT) is not None):
        yield from message_of(fields, left_out, stated)
    elif fields.word("type") not in ("", "ChatGeneration", "ChatGenerationChunk", "Generation", "LLMResult"):
        yield from messages_in(text_of(value, left_out), role, left_out)
    else:
        if role == "user":
            yield from messages_in(fields.get("chat_history", "history"), role, left_out)
        for name in _HOLDERS[role]:
            held = fields.get(name)
            held = held[:1] if name in _ALTERNATIVES and isinstance(held, list) else held
            if isinstance(held, dict) and held.get("parts") and not held.get("role"):
                held = held | {"role": role}
            if found := list(messages_in(held, role, left_out)):
                yield from found
                return
