"""Reads files of answers made elsewhere: plain rows, or another harness's result file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from membench.benchmarks.reading.fields import Record, field_key
from membench.benchmarks.reading.files import file_format, open_json, read_records
from membench.benchmarks.reading.json_stream import JsonStream
from membench.benchmarks.reading.unpacking import gunzipped
from membench.errors import InputError

VERDICT_FIELDS = (
    *("autoeval_label", "correct", "label", "verdict", "score_bool", "grade", "llm_score", "llm_judgments"),
    "judgment",
)
_ID, _QUESTION = ("question_id", "query_id"), ("question", "query")
_CASE = ("sample_id", "conversation_id", "case_id", "case")
_HYPOTHESIS = ("hypothesis", "prediction", "generated_answer", "model_answer", "response")
_GOLD = (
    "golden_answer",
    "gold_answer",
    "gold_answers",
    "gold",
    "ground_truth",
    "expected_answer",
    "ground_truth_answer",
)
_ROW_HOLDERS = ("results", "evaluations", "detailed_results")
_CUTOFFS = "cutoff_results"  # Mem0's harness answers once for each number of memories, such as "top_50".
_MARKS_A_ROW = {field_key(name) for name in (*_ID, *_QUESTION)}
_USED = _MARKS_A_ROW | {
    field_key(name) for name in (*_CASE, *_HYPOTHESIS, *_GOLD, *VERDICT_FIELDS, "answer", "meta", _CUTOFFS)
}
_LONGEST_NAME = 60
_MERGED = "merged_from_questions"


class AnswerRow(NamedTuple):
    """One entry of a file, whatever its format."""

    record: Record
    question_id: str  # Each of these is empty where the file does not say.
    question: str
    case: str  # Perhaps only the name of the list that holds the row.

    @property
    def has_hypothesis(self) -> bool:
        return self.record.has(*self._hypothesis_fields())

    @property
    def hypothesis(self) -> str:
        """The row's answer. An empty one is scored as it is, but a missing one is an error."""
        fields = self._hypothesis_fields()
        empty = any(isinstance(self.record.value.get(name), str) for name in fields)
        return self.record.text(*fields, default="" if empty else None)

    @property
    def golds(self) -> list[str]:
        value = self.record.get(*_GOLD, *["answer"] * self.record.names(*_HYPOTHESIS))
        return [str(each) for each in (value if isinstance(value, list) else [value]) if each is not None]

    def _hypothesis_fields(self) -> tuple[str, ...]:
        if named := next((name for name in _HYPOTHESIS if self.record.names(name)), None):
            return (named,)
        # Many harnesses keep the gold in `answer`, so it counts only beside a gold of another name.
        return ("answer",) if self.record.names(*_GOLD) else _HYPOTHESIS[:1]


class AnswerFile(NamedTuple):
    rows: list[AnswerRow]
    from_harness: bool = False  # One JSON object that holds the rows. No official scorer writes that.
    system: str = ""  # These two as the file names them, if it does.
    judge: str = ""
    caveats: tuple[str, ...] = ()  # Each completes "The answer file".


def read_answer_file(path: Path) -> AnswerFile:
    """Read rows in any format of `read_records`, or a harness's result file, gzipped or not."""
    with gunzipped(path) as plain:
        header, listed = _read_result_file(plain) if file_format(plain) == "{" else ({}, [])
        listed, caveats = _at_one_cutoff(listed)
        columns = (*_ID, *_QUESTION, *_HYPOTHESIS, *VERDICT_FIELDS)
        records = listed or (("", record) for record in read_records(plain, columns))
        rows = [
            _row(Record(record.value, record.where.replace(str(plain), str(path), 1)), group)
            for group, record in records
        ]
    if not rows:
        raise InputError(f"{path} has no answers. Give one question_id and hypothesis on each line.")
    about = Record(header, str(path))
    details = header.get("metadata", {})
    if merged := details.get(_MERGED):
        count = len(merged if isinstance(merged, list) else str(merged).split(","))
        caveats.append(
            f"says that it merges reruns of {count:,} of its questions into an earlier run. "
            "If they were chosen because they had failed, its score is too high."
        )
    system = about.text("run_name", "memory_provider", "provider", default=_name(details.get("project_name")))
    judge = about.text("judge_llm", "judge", default=_name(details.get("judge_model")))
    return AnswerFile(rows, bool(listed), system, judge, tuple(caveats))


def _name(value: object) -> str:
    return " ".join(value.split())[:_LONGEST_NAME] if isinstance(value, str) else ""


def _at_one_cutoff(listed: list[tuple[str, Record]]) -> tuple[list[tuple[str, Record]], list[str]]:
    """Lift each row's answer and verdict at the file's largest cutoff. Cutoffs are never mixed."""

    def cutoffs_of(record: Record) -> dict[str, Any]:
        found = record.value.get(_CUTOFFS) if isinstance(record.value, dict) else None
        return found if isinstance(found, dict) else {}

    names = {name for _, record in listed for name in cutoffs_of(record)}
    if not names:
        return listed, []
    cutoff = max(names, key=lambda name: (len(re.sub(r"\D", "", name)), name))
    kept = [
        (group, Record(record.value | result, record.where))
        for group, record in listed
        if isinstance(result := cutoffs_of(record).get(cutoff), dict)
    ] or listed
    caveats = []
    if len(names) > 1:
        caveats.append(
            f"has answers at {len(names)} cutoffs. Only those at the largest, {_name(cutoff)}, were read."
        )
    if lacking := len(listed) - len(kept):
        caveats.append(f"has no result at {_name(cutoff)} in {lacking:,} of its rows, which were left out.")
    return kept, caveats


def _read_result_file(path: Path) -> tuple[dict[str, Any], list[tuple[str, Record]]]:
    """Return a result file's header, and its rows with their lists' names. Plain rows give neither."""
    header: dict[str, Any] = {}
    held: list[tuple[str, Record]] = []
    others: list[tuple[str, Record]] = []
    with open_json(path) as stream:
        if stream.peek() != "{":
            return {}, []
        for key in stream.keys():  # noqa: SIM118
            if field_key(key) in _MARKS_A_ROW:
                return {}, []
            if key in _ROW_HOLDERS:
                held += _lists(stream, "")
            elif stream.peek() == "[":
                others += _lists(stream, key)
            elif isinstance(value := stream.record(key[:40]).value, str):
                header[key] = _name(value)
            elif key == "metadata" and isinstance(value, dict):
                header[key] = value
        if held or others:
            stream.finish()
    return header, held or others


def _lists(stream: JsonStream, name: str) -> Iterator[tuple[str, Record]]:
    """Yield rows without their retrieved context, which can take hundreds of megabytes in one file."""
    if stream.peek() == "{" and not name:
        for key in stream.keys():  # noqa: SIM118
            yield from _lists(stream, key or "unnamed")
    elif stream.peek() == "[":
        for record in stream.items():
            if isinstance(fields := record.value, dict):
                record.value = {key: fields[key] if field_key(key) in _USED else None for key in fields}
            yield name, record
    else:
        stream.record(name[:40])


def _row(record: Record, group: str) -> AnswerRow:
    question, meta = record.get(*_QUESTION), record.get("meta")
    case = record.get(*_CASE) or (record.child("meta").get(*_CASE) if isinstance(meta, dict) else None)
    row = AnswerRow(
        record,
        question_id=record.text(*_ID, default="").strip(),
        question=question if isinstance(question, str) else "",
        case=str(case or group),
    )
    if not row.question_id and not row.question:
        record.child(*_ID)  # Raises, naming the fields that it does have.
    return row
