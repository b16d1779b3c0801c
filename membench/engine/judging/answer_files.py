"""Reads files of answers made elsewhere, and matches each answer to a question by its id or its text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records
from membench.errors import InputError

_ID, _QUESTION = "question_id", ("question", "query")
_CASE = ("sample_id", "conversation_id", "case_id", "case")
_HYPOTHESIS = ("hypothesis", "prediction", "generated_answer", "model_answer", "response")
_GOLD = ("golden_answer", "gold_answer", "gold", "ground_truth", "expected_answer")
_LONGEST_QUOTE = 80


class AnswerRow(NamedTuple):
    """One entry of a file, whatever its format."""

    record: Record
    question_id: str  # Each of these is empty where the file does not say.
    question: str
    case: str

    @property
    def has_hypothesis(self) -> bool:
        return self.record.has(*self._hypothesis_fields())

    @property
    def hypothesis(self) -> str:
        """An empty answer is an answer, and scores as one. A missing one is a mistake in the file."""
        fields = self._hypothesis_fields()
        empty = any(isinstance(self.record.value.get(name), str) for name in fields)
        return self.record.text(*fields, default="" if empty else None)

    def _hypothesis_fields(self) -> tuple[str, ...]:
        if named := next((name for name in _HYPOTHESIS if self.record.names(name)), None):
            return (named,)
        # Many harnesses keep the gold in `answer`, so it counts only beside a gold of another name.
        return ("answer",) if self.record.names(*_GOLD) else _HYPOTHESIS[:1]


class KnownQuestion(NamedTuple):
    id: str
    case: str
    text: str


def read_answer_rows(path: Path, columns: Iterable[str] = ()) -> list[AnswerRow]:
    """Rows in any format of `read_records`, or one JSON object of lists of rows, such as one a user."""
    records = read_records(path, (_ID, *_QUESTION, *_HYPOTHESIS, *columns))
    rows = [row for record in records for row in _rows(record, group="")]
    if not rows:
        raise InputError(f"{path} has no answers. Give one question_id and hypothesis on each line.")
    return rows


def _rows(record: Record, group: str) -> Iterator[AnswerRow]:
    values = [field.value for _, field in record.entries()]
    if values and all(isinstance(value, list) for value in values):
        for name, field in record.entries():
            for element in field.elements():
                yield from _rows(element, name)
        return
    question = record.get(*_QUESTION)
    row = AnswerRow(
        record,
        question_id=record.text(_ID, default="").strip(),
        question=question if isinstance(question, str) else "",
        case=str(record.get(*_CASE) or group),
    )
    if not row.question_id and not row.question:
        record.child(_ID)  # Raises, naming the fields that it does have.
    yield row


def match_questions(rows: Iterable[AnswerRow], questions: Iterable[KnownQuestion]) -> dict[str, AnswerRow]:
    """The rows by question id. An id that the questions lack is passed on, for the caller to refuse."""
    by_id = {question.id: question for question in questions}
    by_text: dict[str, list[KnownQuestion]] = {}
    for question in by_id.values():
        by_text.setdefault(_comparable(question.text), []).append(question)
    matched: dict[str, AnswerRow] = {}
    for row in rows:
        alike = by_text.get(_comparable(row.question), []) if row.question else []
        if row.question and row.question_id in by_id:
            _check_text(row, by_id[row.question_id], alike)
        question_id = row.question_id or _only_match(row, alike)
        if question_id in matched:
            earlier = matched[question_id].record.where
            raise row.record.error(f"{question_id!r} is answered twice; see also {earlier}.")
        matched[question_id] = row
    return matched


def _check_text(row: AnswerRow, own: KnownQuestion, alike: list[KnownQuestion]) -> None:
    """A harness may add a date or an instruction to a question, so other words around it are no fault."""
    if own in alike or (not alike and f" {_comparable(own.text)} " in f" {_comparable(row.question)} "):
        return
    other = f" It is that of {alike[0].id!r}, so the file's ids may be shifted." if alike else ""
    raise row.record.error(
        f"the question {_quoted(row.question)} is not that of {own.id!r}, "
        f"which is {_quoted(own.text)}.{other}"
    )


def _only_match(row: AnswerRow, alike: list[KnownQuestion]) -> str:
    candidates = [question for question in alike if question.case == row.case] or alike
    if len(candidates) == 1:
        return candidates[0].id
    ids = ", ".join(repr(question.id) for question in candidates[:5])
    found = f"{len(candidates):,} questions ({ids}) read" if candidates else "no question reads"
    raise row.record.error(
        f"it has no question_id, and {found} {_quoted(row.question)}. Add its question_id."
    )


def _comparable(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")
