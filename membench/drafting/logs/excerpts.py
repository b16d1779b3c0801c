"""Defines what every log format provides: excerpts of conversations, each with its person and thread."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from membench.benchmarks.reading.decoding import clean
from membench.benchmarks.reading.fields import field_key
from membench.benchmarks.reading.mending import Tally

PERSON = (
    *("user_id", "customer_id", "person_id", "end_user_id", "langfuse_user_id", "contact_id", "member_id"),
    *("visitor_id", "user_email", "customer_email", "customer", "user", "username", "email", "account_id"),
    "safety_identifier",
)
THREAD = ("thread_id", "conversation_id", "session_id", "chat_id", "ticket_id", "thread", "session", "chat")
DATE = (
    *("timestamp", "created_at", "date_time", "date", "start_time", "create_time", "sent_at", "created"),
    *("time", "ts"),
)
_MOST_FIELD_NAMES = 30


class LogMessage(NamedTuple):
    role: str  # "user" or "assistant".
    speaker: str
    text: str


@dataclass
class Excerpt:
    """Consecutive messages of one thread. One with no messages only says whose trace it is."""

    messages: list[LogMessage]
    person: str = ""
    thread: str = ""
    date: str = ""  # As the file spells it.
    # A "row" is new messages only. The others may repeat the thread so far. A "request" is the
    # outermost step of a trace, and a "call" is a model call inside it.
    kind: Literal["row", "conversation", "request", "call"] = "conversation"
    trace: str = ""


class Fields:
    """The filled fields of JSON objects, under any spelling of their names. An earlier object wins."""

    __slots__ = ("_values", "names")

    def __init__(self, *objects: Any) -> None:
        self._values: dict[str, Any] = {}
        self.names: list[str] = []
        for fields in objects:
            for name, value in fields.items() if isinstance(fields, dict) else ():
                if value is not None and value != "":
                    self._values.setdefault(field_key(name), value)
                    self.names.append(name)

    def get(self, *names: str) -> Any:
        return next((self._values[key] for key in map(field_key, names) if key in self._values), None)

    def find(self, *names: str) -> tuple[str, str]:
        """The first of `names` that holds text, a number or an object with an id, and that value."""
        for name in names:
            value = self._values.get(field_key(name))
            if isinstance(value, dict):
                value = value.get("id") or value.get("uuid") or value.get("name")
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            if isinstance(value, str | int | float) and (text := str(value).strip()):
                return name, text
        return "", ""

    def word(self, *names: str) -> str:
        return self.find(*names)[1]

    def date(self) -> str:
        if self.word("date") and self.word("time"):
            return f"{self.word('date')} {self.word('time')}"
        return self.word(*DATE)


@dataclass
class LogState:
    """The state that the formats share while logs are read."""

    group_by: str | None
    file: Path = Path()
    left_out: Tally = field(default_factory=Tally)
    person_fields: dict[str, None] = field(default_factory=dict)  # Those that named a person, in order.
    seen_fields: dict[str, None] = field(default_factory=dict)  # For the error about an unknown `group_by`.
    slack_names: dict[Path, Mapping[str, str]] = field(default_factory=dict)  # By the export's folder.

    def person(self, fields: Fields, usual: Iterable[str] = PERSON) -> str:
        """Whose memory a record belongs to. Empty if it does not say."""
        name, person = fields.find(*usual) if self.group_by is None else self._chosen(fields, self.group_by)
        if person:
            self.person_fields[name] = None
        return person

    def _chosen(self, fields: Fields, path: str) -> tuple[str, str]:
        if len(self.seen_fields) < _MOST_FIELD_NAMES:
            self.seen_fields.update(dict.fromkeys(fields.names[:_MOST_FIELD_NAMES]))
        rest = path
        while not fields.word(rest) and "." in rest:
            outer, _, rest = rest.partition(".")
            fields = Fields(decoded(fields.get(outer)))
        return path, fields.word(rest)


@dataclass(frozen=True)
class LogFormat:
    title: str
    recognises: Callable[[Fields], bool]
    # Given a record, and the fields of the objects round it.
    read: Callable[[dict[str, Any], dict[str, Any], LogState], Iterable[Excerpt]]


def decoded(value: Any) -> Any:
    """The value inside JSON that was saved as text, perhaps twice. Other text is returned as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        try:
            value = clean(json.loads(value))
        except (ValueError, RecursionError):
            break
    return value


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list. Anything else has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def inside(value: Any, *path: str) -> Any:
    """The value at a path through nested objects, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
