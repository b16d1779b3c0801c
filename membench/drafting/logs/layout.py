"""Holds what the user says about the logs' columns and roles, and finds what is still unclear."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from membench.benchmarks.reading import chat
from membench.benchmarks.reading.fields import field_key
from membench.errors import InputError

THREAD = (
    *("thread_id", "conversation_id", "session_id", "chat_id", "ticket_id", "case_id"),
    *("thread", "session", "chat"),
)
# What a column can be named as, and the names that are read as that by default.
_DEFAULT_NAMES = {
    "text": chat.TEXT,
    "date": chat.DATE,
    "role": chat.ROLE,
    "speaker": chat.SPEAKER,
    "session": (*THREAD, "conversation", "channel_id"),
    "person": (),  # `LogState` reads it in place.
}
COLUMN_FIELDS = tuple(_DEFAULT_NAMES)
ROLES = ("user", "assistant")
_MOST_COLUMNS = 200
_MOST_LISTED = 30
_MOST_SIDES = 3  # A customer, an agent and a bot.


@dataclass(frozen=True)
class Layout:
    """The user's own description of the logs. A column named as "" says that the logs have none."""

    columns: Mapping[str, str] = field(default_factory=dict)  # By each of `COLUMN_FIELDS`.
    roles: Mapping[str, str] = field(default_factory=dict)  # By a value of the role or speaker column.
    segments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in self.columns.keys() - set(COLUMN_FIELDS):
            raise InputError(f"--column cannot name {name!r}. Choose from: {', '.join(COLUMN_FIELDS)}.")
        for value, role in self.roles.items():
            if role not in ROLES:
                raise InputError(f"--role {value}={role}: a role is user or assistant.")


class Columns:
    """Renames the columns that the user named, and keeps track of those that nothing reads."""

    def __init__(self, layout: Layout, group_by: str | None) -> None:
        self._named = {what: field_key(name) for what, name in layout.columns.items() if what != "person"}
        self.chosen = [name for name in (*layout.columns.values(), *layout.segments, group_by) if name]
        self._kept = {field_key(name) for name in (*layout.segments, group_by or "")}
        self._wanted = [name for what, name in layout.columns.items() if name and what != "person"]
        self._seen: dict[str, str] = {}  # Each column's name, by its key.
        self._read: set[str] = set()
        self._displaced: set[str] = set()
        self._shapes: set[tuple[object, ...]] = set()
        self._found: set[str] = set()

    @property
    def names(self) -> list[str]:
        return list(self._seen.values())

    @property
    def unread(self) -> list[str]:
        chosen = {field_key(part) for name in self.chosen for part in (name, name.partition(".")[0])}
        read = (self._read - self._displaced) | chosen
        return [name for key, name in self._seen.items() if key not in read]

    def renamed(self, value: Any) -> Any:
        """Return a record, and its messages, with each column that the user named under its usual name."""
        if not self._named or not isinstance(value, list | dict):
            return value
        if isinstance(value, list):
            return list(map(self.renamed, value))
        by_key = {field_key(name): held for name, held in value.items()}
        named = {what: key for what, key in self._named.items() if not key or key in by_key}
        self._found.update(named.values())
        hidden = {field_key(name) for what in named for name in _DEFAULT_NAMES[what]}
        self._displaced |= hidden
        hidden = (hidden | set(named.values())) - self._kept
        if named.get("date") == "date":  # A `time` column beside it completes it.
            hidden.discard("time")
            self._displaced.discard("time")
        rest = {
            name: self.renamed(held)
            for name, held in value.items()
            if field_key(name) not in hidden or isinstance(held, list | dict)
        }
        return rest | {_DEFAULT_NAMES[what][0]: by_key[key] for what, key in named.items() if key}

    def see(self, record: Any) -> None:
        """Note a record's columns, as the file names them."""
        if isinstance(record, dict) and len(self._seen) < _MOST_COLUMNS:
            for name in record:
                self._seen.setdefault(field_key(name), name[:80])

    def mark_read(self, fields: chat.Fields, *groups: Iterable[str]) -> None:
        """Note which columns were read: from each group of names, the first that has a value."""
        if (shape := (*fields.names, *groups)) not in self._shapes and len(self._shapes) < 10_000:
            self._shapes.add(shape)
            filled = set(map(field_key, fields.names))
            for group in groups:
                self._read.add(next((key for key in map(field_key, group) if key in filled), ""))

    def refuse_missing(self) -> None:
        for name in self._wanted:
            if field_key(name) not in self._found:
                raise InputError(f"The logs have no column {name!r}. They have: {listed(self.names)}.")


class Roles:
    """Decides who is the user and who the assistant, and refuses to guess."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._named = {_key(value): role for value, role in layout.roles.items()}
        self._used: set[str] = set()
        self._unknown: Counter[str] = Counter()
        self.values: dict[str, None] = {}  # Roles and speakers for which the user could name a role.
        self.has_assistant = False
        # For rows that state no role: each column's values, and how often it changes within a thread.
        self._cells: defaultdict[str, set[str]] = defaultdict(set)
        self._changes: Counter[str] = Counter()
        self._steps = 0
        self._previous: tuple[object, Mapping[str, Any]] = (None, {})

    def named(self, *labels: str) -> str | None:
        """Return the role that the user gave to the first of a message's labels that has one."""
        for label in labels:
            if role := self._named.get(_key(label)):
                self._used.add(_key(label))
                return role
        return None

    def note(self, message: chat.ChatMessage, role: str | None) -> None:
        self.has_assistant |= role == "assistant"
        label = message.stated_role or message.speaker
        if label and not message.role and len(self.values) < _MOST_LISTED:
            self.values[label[:80]] = None
        if message.stated_role and not role:
            self._unknown[message.stated_role[:40]] += 1

    def note_unlabelled(self, row: Mapping[str, Any], thread: object) -> None:
        """Note a row that has no role and no speaker, since another column may say who is speaking."""
        follows = thread == self._previous[0]
        self._steps += follows
        for name, cell in row.items():
            if len(self._cells[name]) <= _MOST_SIDES:
                self._cells[name].add(str(cell)[:40])
                self._changes[name] += follows and cell != self._previous[1].get(name)
        self._previous = thread, row

    def refuse_unclear(self, unread: list[str]) -> None:
        for value in self._named.keys() - self._used:
            others = f" The others are: {listed(self.values)}." if self.values else ""
            raise InputError(f"No message has the role or speaker {value!r}.{others}")
        if self._unknown and "assistant" not in self._named.values():
            example = next(reversed(self._unknown))
            raise InputError(
                f"These roles could be the user's or the assistant's: {listed(self._unknown)}. "
                f"Say which is which, as in --role {example}=assistant."
            )
        if self.has_assistant or "role" in self._layout.columns:
            return
        for name in sorted(unread, key=lambda name: len(self._cells[name])):
            cells = self._cells[name] - {""}
            takes_turns = 2 * self._changes[name] >= self._steps >= _MOST_SIDES
            if takes_turns and len(cells) > 1 and len(self._cells[name]) <= _MOST_SIDES:
                raise InputError(
                    f"No column says who is speaking, but {name!r} takes turns between "
                    f"{listed(sorted(cells))}. Name it with --column role={name}, or give --column role= if "
                    f"every message is a user's. Columns not read: {listed(unread)}."
                )

    def warnings(self) -> Iterator[str]:
        if self._unknown:
            yield f"These roles are read as the user's: {listed(self._unknown)}."
        if not self.has_assistant and "role" not in self._layout.columns:
            yield (
                "Every message is read as a user's. If some are the assistant's, name the column with "
                "--column role=NAME, and its values with --role VALUE=assistant."
            )


def _key(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold()


def listed(names: Iterable[str]) -> str:
    shown = [name[:40] for name in names]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)
