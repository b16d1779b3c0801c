"""Flattens every shape that users' files come in to two kinds of row: messages and questions."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from membench.benchmarks.reading.chat import (
    CONVERSATION,
    PERSON,
    ROLE,
    SESSION,
    SPEAKER,
    TEXT,
    USUAL_TEXT,
    Fields,
    read_message,
)
from membench.benchmarks.reading.fields import Record, field_key
from membench.benchmarks.reading.files import file_format, open_json, read_records
from membench.benchmarks.reading.mending import Tally
from membench.errors import InputError

MESSAGE_ID = ("id", "message_id", "turn_id")
MESSAGES = ("messages", "turns", "dialog", "dialogue")
QUESTIONS = ("questions", "qa")
QUESTION = ("question", "query")
ANSWER = ("answer", "gold", "gold_answer", "expected_answer", "expected")
EVIDENCE = ("evidence", "evidence_ids")
_COLUMNS = (CONVERSATION[0], "date", "speaker", "text", *QUESTION, *ANSWER, *SPEAKER, *TEXT, "role")
_READ_LISTS = {*QUESTIONS, *MESSAGES, "conversations", "conversation", "sessions"}
_LONGEST_NOTE = 1000
_YES, _NO = {"true", "yes", "y", "1"}, {"false", "no", "n", "0"}


class MessageRow(NamedTuple):
    where: str
    conversation: str
    session: str
    record: str  # Which list of messages it is in; two lists are never one session.
    date: str
    id: str
    speaker: str
    role: str  # "user" or "assistant". Empty if the file has no usual name for either.
    text: str
    person: str = ""
    segments: dict[str, str] | None = None


class CustomQuestion(NamedTuple):
    where: str
    conversation: str
    date: str
    id: str
    text: str
    gold: str
    category: str
    evidence: list[str]
    unanswerable: bool
    outdated: list[str]
    person: str = ""
    thread: str = ""  # Its own conversation, where the case is a person's.
    segments: dict[str, str] | None = None


Row = MessageRow | CustomQuestion


class Flattener:
    """Reads one file. `name` stands in for a conversation id where the file gives none."""

    def __init__(
        self, path: Path, name: str, tally: Tally, group_by: str = "", segments: tuple[str, ...] = ()
    ) -> None:
        self._segment_fields = segments
        self._path = path
        self._name = name
        self._tally = tally
        self._person_fields = (group_by,) if group_by else PERSON
        self.person_field = ""  # The first of them that was found.
        # The person named beside a streamed list of conversations, perhaps after it, and the list's rows.
        self.owner, self.owned_rows = "", 0
        self._rows_read = 0
        self._unnamed_conversations = 0
        # The first message row that names its conversation, and the first that does not.
        self._loose: dict[bool, Record] = {}
        self.unread_questions: InputError | None = None  # To raise if the data turns out to have no others.

    def rows(self) -> Iterator[Row]:
        for record in self._records():
            for row in self._flatten(record):
                self._rows_read += 1
                yield row
        if len(self._loose) == 2:
            raise self._loose[False].error("this message has no conversation_id, though others have one.")

    def _records(self) -> Iterator[Record]:
        """As `read_records`, but a top-level list of conversations is streamed too."""
        if file_format(self._path) != "{" or self._path.suffix.lower() != ".json":
            yield from read_records(self._path, _COLUMNS)
            return
        with open_json(self._path) as stream:
            rest: dict[str, Any] = {}
            for key in stream.keys():  # noqa: SIM118
                if field_key(key) != "conversations" or stream.peek() != "[":
                    rest[key] = stream.record(key[:40]).value
                    continue
                rest[key] = []
                for item in stream.items():
                    if _is_message(item):
                        rest[key].append(item.value)
                    else:
                        yield item
            outer = Record(rest, str(self._path))
            self.owner, self.owned_rows = self._person(outer), self._rows_read
            yield outer
            while stream.peek():
                yield stream.record()

    def _flatten(self, record: Record) -> Iterator[Row]:
        if isinstance(record.value, list):
            record = Record({"messages": record.value}, record.where)
        person, segments = self._person(record), self._segments(record)
        for row in self._rows_of(record):
            yield row._replace(person=row.person or person, segments=segments | (row.segments or {}))

    def _segments(self, record: Record) -> dict[str, str]:
        """Return the values in a record's `segments` object, and those of the fields that the user named."""
        listed = Fields(record.get("segments"))
        values = {name: listed.word(name) for name in listed.names}
        if self._segment_fields:
            fields = Fields(record.value, record.get("metadata"))
            values |= {name: word for name in self._segment_fields if (word := fields.word(name))}
        return {name: _composed(value) for name, value in values.items() if value}

    def _person(self, record: Record) -> str:
        metadata = [record.child("metadata")] if isinstance(record.get("metadata"), dict) else []
        for source in (record, *metadata):
            for name in self._person_fields:
                if isinstance(source.get(name), str | int | float):
                    self.person_field = self.person_field or name
                    return _word(source, name)
        return ""

    def _rows_of(self, record: Record) -> Iterator[Row]:
        lists = (*MESSAGES, "conversations", "conversation")
        listed = next((name for name in lists if isinstance(record.get(name), list)), None)
        if listed == "conversations" and not any(map(_is_message, record.items(listed)[:1])):
            for item in record.items(listed):
                yield from self._flatten(item)
            listed = None
        self._note_unread_questions(record)
        if listed or record.has("sessions"):
            yield from self._conversation(record, listed)
        elif record.has(*QUESTIONS, "conversations"):
            for question in record.items(*QUESTIONS, required=False):
                row = _question_row(question, _conversation_id(question) or _conversation_id(record))
                yield row._replace(person=self._person(question), segments=self._segments(question))
        elif record.has(*QUESTION, *ANSWER):
            if record.has(*QUESTION) and record.has(*USUAL_TEXT):
                raise record.error(
                    "it has both a message and a question. Give each a row of its own. "
                    "In a CSV file, an unquoted comma in the message has this effect."
                )
            yield _question_row(record, _conversation_id(record))
        elif _is_message(record):
            conversation = _conversation_id(record)
            self._loose.setdefault(bool(conversation), record)
            yield from self._message(
                record, conversation or self._name, _word(record, *SESSION), "", _date(record)
            )
        elif record.has("data_notes"):
            self._tally.own_notes += tuple(note[:_LONGEST_NOTE] for note in record.texts("data_notes"))
        elif record.value:
            if self.unread_questions:
                raise self.unread_questions
            found = ", ".join(key[:40] for key, _ in record.entries() if record.has(key))[:200]
            raise record.error(
                f"this is not a conversation (messages or sessions), a message (text) or a question "
                f"(question and answer). It has: {found}. `membench template` writes an example."
            )

    def _note_unread_questions(self, record: Record) -> None:
        for key, field in record.entries():
            first = field.elements()[0] if isinstance(field.value, list) and field.value else None
            if first and field_key(key) not in _READ_LISTS and _is_question(first):
                self._tally[f"Questions left out for being under {key[:40]!r}, not 'questions'"] += len(
                    field.value
                )
                self.unread_questions = self.unread_questions or record.error(
                    f"the list {key[:40]!r} seems to hold the questions. Rename it to 'questions'."
                )

    def _conversation(self, record: Record, listed: str | None) -> Iterator[Row]:
        name = _conversation_id(record) or _word(record, "id", "sample_id")
        if not name:
            self._unnamed_conversations += 1
            name = self._name + (f"-{self._unnamed_conversations}" if self._unnamed_conversations > 1 else "")
        if listed:
            sources = [(record, _word(record, *SESSION), record.items(listed))]
        else:
            sources = [(s, _word(s, *SESSION, "id"), s.items(*MESSAGES)) for s in record.items("sessions")]
        for source, session, messages in sources:
            date, place = _date(source), source.where
            for message in messages:
                date = _date(message) or date  # An undated message follows the one before it.
                yield from self._message(message, name, session or _word(message, *SESSION), place, date)
        for question in record.items(*QUESTIONS, required=False):
            yield _question_row(question, name)._replace(segments=self._segments(question))
        if record.has(*QUESTION):
            yield _question_row(record, name)._replace(date=_word(record, "asked_at", "question_date"))

    def _message(
        self, record: Record, conversation: str, session: str, place: str, date: str
    ) -> Iterator[Row]:
        said = read_message(Fields(record.value))
        self._tally["Images and other parts without text left out"] += said.parts_left_out
        if said.role == "tool":
            self._tally["System and tool messages left out"] += 1
        elif said.text:
            speaker, turn = _composed(said.speaker or said.stated_role or "user"), _word(record, *MESSAGE_ID)
            place_and_date = (record.where, conversation, session, place, date)
            yield MessageRow(*place_and_date, turn, speaker, said.role or "", _composed(said.text))
        elif record.has("tool_calls") or record.names(*TEXT):
            self._tally["Messages without text left out"] += 1
        else:
            record.child(*TEXT)  # Raises, naming the fields that it does have.


def _question_row(record: Record, conversation: str) -> CustomQuestion:
    flag = _word(record, "unanswerable").casefold() or "no"
    if flag not in _YES | _NO:
        raise record.error(f"unanswerable must be true or false, not {flag[:40]!r}.")
    if isinstance(record.get(*ANSWER), list) and record.texts(*ANSWER):
        gold = ", ".join(record.texts(*ANSWER))
    else:
        gold = record.text(*ANSWER, default="Not mentioned" if flag in _YES else None)
    return CustomQuestion(
        where=record.where,
        conversation=conversation,
        date=_date(record),
        id=_word(record, "question_id", "id"),
        text=_composed(record.text(*QUESTION, "text")),
        gold=_composed(gold),
        category=_word(record, "category", "question_type"),
        evidence=_evidence(record, *EVIDENCE),
        unanswerable=flag in _YES,
        outdated=_evidence(record, "outdated_evidence"),
    )


def _evidence(record: Record, *names: str) -> list[str]:
    """Return the evidence ids in a field, which may list ids or objects that have one."""
    return [
        _composed(entry.text(*MESSAGE_ID, *SESSION) if isinstance(entry.value, dict) else entry.as_text())
        for entry in record.one_or_many(*names)
    ]


def _is_question(record: Record) -> bool:
    return isinstance(record.value, dict) and record.has(*QUESTION) and record.has(*ANSWER)


def _is_message(record: Record) -> bool:
    if not isinstance(record.value, dict) or record.has(*MESSAGES, "sessions"):
        return False
    has_text = Fields(record.value).content() is not None
    return has_text or (record.has(*ROLE, *SPEAKER) and record.names(*TEXT))


def _conversation_id(record: Record) -> str:
    return "" if isinstance(record.get(*CONVERSATION), list) else _word(record, *CONVERSATION)


def _date(record: Record) -> str:
    return _composed(Fields(record.value).date())


def _word(record: Record, *names: str) -> str:
    return _composed(record.text(*names, default=""))


def _composed(text: str) -> str:
    """Join accents to their letters (NFC). Saved apart, they would look the same but match nothing."""
    return unicodedata.normalize("NFC", text).strip()
