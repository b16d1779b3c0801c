"""Reads PerLTQA's pair of files: the characters' memories and the questions about them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.protocol import DataRequest, Dataset, Download, Identity
from membench.benchmarks.reading.dates import BadDate, to_iso
from membench.benchmarks.reading.fields import Record, field_key, scalar_text
from membench.benchmarks.reading.files import (
    file_format,
    read_entries,
    read_records,
    sha256_of,
    sha256_of_all,
)
from membench.benchmarks.reading.mending import Tally, one_of, unique_id, unpacked
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.records import Case, Question, Session, Turn, moment

REVISION = "8d9e19868e239740ef701e603ec205cd581f221b"
LICENCE = "CC BY-NC 4.0 (non-commercial use only)"
DEFAULT_RELEASE = "en_v2"
TYPES = ("profile", "social_relationship", "events", "dialogues")
_MEMORY, _QUESTIONS = "perltmem", "perltqa"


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
        """Return the id of the turn that holds a memory. Only a profile's keys may be spelt loosely."""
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


def _file(path: str, sha256: str | None = None) -> Download:
    url = f"https://raw.githubusercontent.com/Elvin-Yiming-Du/PerLTQA/{REVISION}/Dataset/{path}"
    return Download(url, f"perltqa/{path}", sha256)


DOWNLOADS = {
    "en_v2": (
        _file(
            "en_v2/perltmem_en_v2.json", "fb3011d78babdc9c5323a8d303ca7d4cdb9e2e08992c9890f9ccb2362ff8be94"
        ),
        _file("en_v2/perltqa_en_v2.json", "ca9f29cbb23eb8f7dbfb792359d9ff90eec066e6d927c83f6c0b7d0bf7baff23"),
    ),
    "en": (_file("en/perltmem_en.json"), _file("en/perltqa_en.json")),
    "zh": (_file("zh/perltmem.json"), _file("zh/perltqa.json")),
}
_CHARACTERS_ASKED_ABOUT = 32


def open_perltqa(request: DataRequest) -> Dataset:
    memory_file, questions_file = files = _files(request)
    hashes = list(map(sha256_of, files))
    pinned = hashes == [file.sha256 for file in DOWNLOADS[DEFAULT_RELEASE]]
    if pinned and request.variant not in {None, DEFAULT_RELEASE}:
        raise InputError(
            f"{request.data} is PerLTQA {DEFAULT_RELEASE}, not {request.variant}. Leave --variant out."
        )
    by_name = (name for name, pair in DOWNLOADS.items() if Path(pair[0].path).name == memory_file.name)
    release = DEFAULT_RELEASE if pinned else request.variant or next(by_name, None)
    asked = _questions_by_character(questions_file)
    unpinned_but_whole = release not in {None, DEFAULT_RELEASE} and len(asked) == _CHARACTERS_ASKED_ABOUT
    identity = Identity(
        name="perltqa",
        variant=release,
        revision=REVISION if pinned or request.data is None else None,
        sha256=sha256_of_all(files),
        pinned=pinned,
        licence=LICENCE,
        differs_from_pin=not (pinned or unpinned_but_whole),
    )
    tally = Tally()

    def read() -> Iterator[Case]:
        characters: dict[str, Record] = {}
        for name, character in _characters(memory_file):
            if name in asked:
                tally["Further memories under a name already read, left out"] += name in characters
                characters.setdefault(name, character)
        for name, entries in asked.items():
            if name in characters:
                yield _case(name, Memories(name, characters[name], tally), entries, tally)
            else:
                tally["Questions about a character who has no memory, left out"] += len(entries)
        if asked and not characters:
            raise InputError(f"No character that {questions_file} asks about has a memory in {memory_file}.")

    return spool(request, identity, read, tally.noted)


def _files(request: DataRequest) -> list[Path]:
    release = request.variant or DEFAULT_RELEASE
    if request.data is None:
        return [fetch(file, request.home, request.progress) for file in DOWNLOADS[release]]
    path = locate(request)
    if path.is_dir():
        folders = (path, path / release, path / "Dataset" / release)
        found = next(filter(None, (sorted(folder.glob(f"{_MEMORY}*.json")) for folder in folders)), [])
        if len(found) != 1:
            raise InputError(f"{path} holds {len(found)} files named {_MEMORY}*.json. Give the one to read.")
        path = found[0]
    elif _MEMORY not in path.name and _QUESTIONS not in path.name:
        raise InputError(
            f"PerLTQA is two files side by side, named {_MEMORY}*.json and {_QUESTIONS}*.json, "
            f"and {path} is named as neither. Give one of them, or their folder."
        )
    given = _MEMORY if _MEMORY in path.name else _QUESTIONS
    return [path.with_name(kind.join(path.name.rsplit(given, 1))) for kind in (_MEMORY, _QUESTIONS)]


def _characters(path: Path) -> Iterator[tuple[str, Record]]:
    """Yield each character's name and memory, from en_v2's object or from an older release's list."""
    if file_format(path) == "{":
        yield from ((name.strip(), character) for name, character in read_entries(path))
        return
    for character in read_records(path):
        yield unpacked(character.child("profile")).text("Protagonist", default="").strip(), character


def _questions_by_character(path: Path) -> dict[str, list[tuple[str, Record]]]:
    """Return each character's questions in file order, with their memory type."""
    asked: dict[str, list[tuple[str, Record]]] = {}
    for record in read_records(path):
        for name, sections in record.entries():
            entries = asked.setdefault(name.strip(), [])
            for kind, section in sections.entries():
                entries += [(one_of(section, kind, TYPES), entry) for entry in _entries(section)]
    return asked


def _entries(group: Record) -> Iterator[Record]:
    """Yield the questions in a list, or in an object or list of objects that groups them by memory id."""
    if isinstance(group.value, list):
        for part in group.elements():
            yield from _entries(part)
    elif any(isinstance(field.value, str) for _, field in group.entries()):
        yield group
    else:
        for _, part in group.entries():
            yield from _entries(part)


def _case(name: str, memories: Memories, entries: list[tuple[str, Record]], tally: Tally) -> Case:
    questions = []
    for position, (kind, entry) in enumerate(sorted(entries, key=lambda pair: TYPES.index(pair[0]))):
        if not (entry.has("Question") and entry.has("Answer")):
            tally["Entries without a question or an answer, left out"] += 1
            continue
        cited = [memories.turn_named(kind, key) for key in _references(entry)]
        evidence = tuple(dict.fromkeys(filter(None, cited)))
        tally["References that name no memory"] += cited.count(None)
        tally["Questions with no resolvable reference, left out of retrieval figures"] += not evidence
        text, gold = entry.text("Question").strip(), entry.text("Answer").strip()
        questions.append(Question(f"{name}#{position}", text, kind, gold, evidence))
    return Case(name, memories.sessions, questions)


def _references(entry: Record) -> list[str]:
    """Return the keys that a question cites: a profile field, or ids saved as text, such as "['4_0']"."""
    keys = []
    for given in map(str.strip, entry.texts("Reference Memory")):
        keys += given.strip("[]").split(",") if given.startswith("[") else [given]
    return [key.strip(" '\"") for key in keys if key.strip()]


def _section(character: Record, kind: str) -> Iterator[tuple[str, Record]]:
    """Yield a section's memories by key. It may be saved as a Python literal or as a list of objects."""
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
    """Return the ISO date, or None for free text such as "summer 2019", which stays in the memory's text."""
    try:
        return to_iso(when)
    except BadDate:
        return None


def _words(value: Any) -> str:
    """Flatten a field of any shape into text."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {text}" for key, part in value.items() if (text := _words(part)))
    if isinstance(value, list):
        return "\n".join(filter(None, map(_words, value)))
    return "" if value is None else scalar_text(value).strip()
