"""Reads one chat message, under the field names and role names that logs and custom data sets use."""

import re
from typing import Any, NamedTuple

from membench.benchmarks.reading.fields import field_key, scalar_text

PERSON = (
    *("user_id", "customer_id", "person_id", "end_user_id", "langfuse_user_id", "contact_id", "member_id"),
    *("requester_id", "visitor_id"),
)
CONVERSATION = ("conversation_id", "conversation", "case_id", "case", "chat_id", "thread_id")
SESSION = ("session_id", "session")
SPEAKER = ("speaker", "name", "author", "sender", "from", "sender_name", "author_name")
ROLE = ("role", "author_role", "sender_role", "sender_type", "author_type", "direction")
USUAL_TEXT = ("text", "content", "message", "value")
TEXT = (
    *("text", "content", "parts", "message", "value", "body", "utterance"),
    *("message_text", "message_content", "message_body", "msg", "comment"),
)
_USUAL_DATE = ("date", "timestamp", "date_time", "created_at", "asked_at", "time")
_OTHER_DATE = ("start_time", "create_time", "sent_at", "created", "ts", "timestamp_ms")
DATE = (*_USUAL_DATE, *_OTHER_DATE)
_HAS_A_DAY = re.compile(r"(?<![.\d])\d{4}|\d[-/.]\d+[-/.]\d")  # A transcript's `start_time` is an offset.

_ROLES = {
    field_key(name): role
    for role, names in {
        "user": ("user", "human", "customer", "client", "visitor", "prompter", "inbound", "end_user"),
        "assistant": (
            *("assistant", "ai", "bot", "gpt", "chatgpt", "model", "agent", "chatbot"),
            *("bard", "bing", "support", "outbound"),
        ),
        "tool": (
            *("system", "developer", "tool", "function", "observation", "ipython", "reasoning"),
            *("function_call", "function_call_output", "function_response"),
            *("tool_call", "tool_use", "tool_result"),
        ),
    }.items()
    for name in names
}
_TEXT_PARTS = {"text", "input_text", "output_text", "audio_transcription", "voice_note"}
# Stretches of one sentence that are set in a style of their own.
_INLINE_PARTS = {
    *("plain", "bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre", "blockquote"),
    *("link", "text_link", "mention", "mention_name", "hashtag", "cashtag", "email", "phone", "bank_card"),
    *("bot_command", "custom_emoji"),
}


class Fields:
    """The filled fields of JSON objects, under any spelling of their names. An earlier object wins."""

    __slots__ = ("_blank", "_values", "names")

    def __init__(self, *objects: Any) -> None:
        self._values: dict[str, Any] = {}
        self._blank: list[str] = []
        self.names: list[str] = []
        for fields in objects:
            for name, value in fields.items() if isinstance(fields, dict) else ():
                if value is not None and value != "":
                    self._values.setdefault(field_key(name), value)
                    self.names.append(name)
                else:
                    self._blank.append(field_key(name))

    def get(self, *names: str) -> Any:
        return next((self._values[key] for key in map(field_key, names) if key in self._values), None)

    def find(self, *names: str) -> tuple[str, str]:
        """Return the first of `names` that holds text, a number or an object with an id, and that value."""
        for name in names:
            value = self._values.get(field_key(name))
            if isinstance(value, dict):
                value = value.get("id") or value.get("uuid") or value.get("name")
            if isinstance(value, str | int | float) and (text := scalar_text(value).strip()):
                return name, text
        return "", ""

    def word(self, *names: str) -> str:
        return self.find(*names)[1]

    def date(self, *preferred: str) -> str:
        """Return the date as the file spells it, or an empty string."""
        if self.word("date") and self.word("time"):
            return f"{self.word('date')} {self.word('time')}"
        other = (found for name in _OTHER_DATE if _HAS_A_DAY.search(found := self.word(name)))
        return self.word(*preferred, *_USUAL_DATE) or next(other, "")

    def content(self) -> Any:
        """Return what was said.

        If a usual text field is present but blank, `comment` and its like are not used.
        """
        has_usual = any(name in self._blank for name in USUAL_TEXT)
        return self.get(*USUAL_TEXT, "parts") if has_usual else self.get(*TEXT)


class ChatMessage(NamedTuple):
    role: str | None  # "user", "assistant" or "tool". None if no field has a usual name for one.
    stated_role: str  # As the file spells it, as are the speaker and the date.
    speaker: str
    date: str
    text: str
    parts_left_out: int  # Images, files and other parts without text.


def read_message(fields: Fields, stated_role: str = "") -> ChatMessage:
    """Read one message. Give `stated_role` if its role is stated outside its own fields."""
    stated, speaker = stated_role or fields.word(*ROLE), fields.word(*SPEAKER)
    role = role_named(stated) or role_named(speaker) or role_named(fields.word("sender", "from"))
    text, parts_left_out = ("", 0) if role == "tool" else text_of(fields.content())
    return ChatMessage(role, stated, speaker, fields.date(), text, parts_left_out)


def role_named(name: str) -> str | None:
    """Return "user", "assistant" or "tool" for any of their usual names, and None for another name."""
    return _ROLES.get(field_key(name).removesuffix("chunk").removesuffix("message"))


def text_of(content: Any) -> tuple[str, int]:
    """Return the text of a string, a part or a list of parts, and the number of parts that have none."""
    if isinstance(content, list):
        if any(isinstance(part, dict) and str(part.get("type")) in _INLINE_PARTS for part in content):
            pieces = (part.get("text") if isinstance(part, dict) else part for part in content)
            return "".join(piece for piece in pieces if isinstance(piece, str)).strip(), 0
        parts = list(map(text_of, content))
        return "\n".join(text for text, _ in parts if text), sum(count for _, count in parts)
    if not isinstance(content, dict):
        return "" if content is None else scalar_text(content).strip(), 0
    kind = content.get("type") or content.get("content_type") or "text"
    text = next((content[name] for name in ("text", "content", "parts", "value") if name in content), None)
    if text is None or str(kind) not in _TEXT_PARTS or content.get("thought"):
        return "", 1
    return text_of(text)
