"""Converts a PerLTQA character's memory to sessions. Each memory is one turn, the unit questions cite."""

from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.dates import BadDate, to_iso
from membench.benchmarks.reading.fields import Record, field_key
from membench.benchmarks.reading.mending import Tally, unique_id, unpacked
from membench.records import Session, Turn, moment

TYPES = ("profile", "social_relationship", "events", "dialogues")


class Memories:
    """Builds sessions: an undated one each for profile and relationships, and one per event or dialogue."""

    def __init__(self, name: str, character: Record, tally: Tally) -> None:
        self._name = name
        self._taken: set[str] = set()
        self._turns: dict[tuple[str, str], str] = {}  # By memory type and the data's key.
        self.sessions: list[Session] = []

        facts = [(key, f"{key}: {_words(fact.value)}") for key, fact in _section(character, "profile")]
        facts.append(("profile_description", _words(character.get("profile_description"))))
        self._add("profile", None, facts)
        people = [(key, _words(person.value)) for key, person in _section(character, "social_relationship")]
        self._add("social_relationship", None, people)
        for kind, read in (("events", _event), ("dialogues", _dialogue)):
            for key, memory in _section(character, kind):
                when, text = read(memory)
                date = _date(when)
                tally["Events and dialogues without a full date, which come first"] += date is None
                self._add(kind, date, [(key, text)])
        self.sessions.sort(key=lambda session: moment(session["date"] or "0001-01-02"))

    def turn_named(self, kind: str, key: str) -> str | None:
        """Ids must match exactly, but a profile's field may be spelt as any field may."""
        if kind == "profile":
            key = next((known for _, known in self._turns if field_key(known) == field_key(key)), key)
        return self._turns.get((kind, key))

    def _add(self, kind: str, date: str | None, memories: list[tuple[str, str]]) -> None:
        turns = []
        for key, text in memories:
            if text:
                self._turns[kind, key] = turn_id = unique_id(key, self._taken)
                turns.append(Turn(id=turn_id, speaker=self._name, role="user", text=text))
        session_id = unique_id(f"session_{len(self.sessions) + 1}", self._taken)
        self.sessions.append(Session(id=session_id, date=date, turns=turns))


def _section(character: Record, kind: str) -> Iterator[tuple[str, Record]]:
    """Some characters have a section saved as a Python literal, or as a list of small objects."""
    if not character.has(kind):
        return
    section = unpacked(character.child(kind))
    for part in section.elements() if isinstance(section.value, list) else [section]:
        yield from ((key.strip(), memory) for key, memory in part.entries() if _words(memory.value))


def _event(event: Record) -> tuple[str, str]:
    if not isinstance(event.value, dict) or not event.has("content"):
        return "", _words(event.value)
    when = _words(event.get("Creation Time"))
    return when, f"{f'({when}) ' if when else ''}{_words(event.get('content'))}"


def _dialogue(dialogue: Record) -> tuple[str, str]:
    contents = dialogue.get("contents") if isinstance(dialogue.value, dict) else dialogue.value
    if not isinstance(contents, dict):
        return "", _words(contents)
    dated_parts = [f"({when})\n{_words(lines)}" for when, lines in contents.items()]
    return next(iter(contents), ""), "\n".join(dated_parts)


def _date(when: str) -> str | None:
    """Times are free text, such as "summer 2019". They stay in the memory's text either way."""
    try:
        return to_iso(when)
    except BadDate:
        return None


def _words(value: Any) -> str:
    """Generated fields vary in shape, and all of a field is memory."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {text}" for key, part in value.items() if (text := _words(part)))
    if isinstance(value, list):
        return "\n".join(filter(None, map(_words, value)))
    return "" if value is None else Record(value, "").as_text().strip()
