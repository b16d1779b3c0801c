"""Defines what every log format provides: excerpts of conversations, each with its person and thread."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from membench.benchmarks.reading import chat
from membench.benchmarks.reading.chat import Fields
from membench.benchmarks.reading.decoding import clean
from membench.benchmarks.reading.mending import Tally
from membench.drafting.logs.layout import Columns, Layout, Roles

PERSON = (
    *chat.PERSON,
    *("user_email", "customer_email", "customer", "user", "username", "email", "account_id"),
    "safety_identifier",
)
FINEST_DATE = ("timestamp", "created_at", "date_time")  # A `date` beside one of these is only its day.
_MOST_FIELD_NAMES = 30


class LogMessage(NamedTuple):
    role: str  # "user" or "assistant".
    speaker: str
    text: str
    date: str = ""  # As the file spells it. Empty if only the excerpt has one.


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
    segments: dict[str, str] = field(default_factory=dict)


@dataclass
class LogState:
    """The state that the formats share while logs are read."""

    group_by: str | None
    layout: Layout = field(default_factory=Layout)
    file: Path = Path()
    left_out: Tally = field(default_factory=Tally)
    person_fields: dict[str, None] = field(default_factory=dict)  # Those that named a person, in order.
    seen_fields: dict[str, None] = field(default_factory=dict)  # For the error about an unknown `group_by`.
    slack_names: dict[Path, dict[str, str]] = field(default_factory=dict)  # By the list of users.
    segments: dict[str, str] = field(default_factory=dict)  # Of the record that is being read.

    def __post_init__(self) -> None:
        self.columns = Columns(self.layout, self.group_by)
        self.roles = Roles(self.layout)

    def note_segments(self, fields: Fields) -> None:
        self.segments |= {name: found for name in self.layout.segments if (found := self._at(fields, name))}

    def person(self, fields: Fields, usual: Iterable[str] = PERSON) -> str:
        """Return the person whose memory a record belongs to, or an empty string if it names nobody."""
        self.note_segments(fields)  # What describes a person is found beside their id.
        name, person = fields.find(*usual) if self.group_by is None else (self.group_by, "")
        person = self._at(fields, name) if self.group_by else person
        if person:
            self.person_fields[name] = None
        return person

    def _at(self, fields: Fields, path: str) -> str:
        """Return the value of a field that the user named, such as `plan` or `metadata.tenant`."""
        if len(self.seen_fields) < _MOST_FIELD_NAMES:
            self.seen_fields.update(dict.fromkeys(fields.names[:_MOST_FIELD_NAMES]))
        rest = path
        while not fields.word(rest) and "." in rest:
            outer, _, rest = rest.partition(".")
            fields = Fields(decoded(fields.get(outer)))
        return fields.word(rest)


@dataclass(frozen=True)
class LogFormat:
    title: str
    recognises: Callable[[Fields], bool]
    # Given a record, and the fields of the objects round it.
    read: Callable[[dict[str, Any], dict[str, Any], LogState], Iterable[Excerpt]]


def decoded(value: Any) -> Any:
    """Parse JSON that was saved as text, perhaps twice over. Other text is returned as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        try:
            value = clean(json.loads(value))
        except (ValueError, RecursionError):
            break
    return value


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list, or [] for anything that is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def inside(value: Any, *path: str) -> Any:
    """Return the value at a path through nested objects, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
