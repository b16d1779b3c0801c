"""Imports verdicts made elsewhere, such as by a benchmark's own scorer, as a judging pass."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import sha256_of
from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.answer_files import VERDICT_FIELDS, AnswerFile, AnswerRow, read_answer_file
from membench.engine.judging.matching import KnownQuestion, match_questions, no_match
from membench.engine.judging.passes import append_pass, require_answers
from membench.errors import InputError
from membench.records import Question
from membench.redaction import mask_embedded
from membench.scoring.judge import FixedJudge
from membench.scoring.rules import Rules
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.jobs import own_job
from membench.store.results import as_question, list_answers, list_questions, stored_questions
from membench.store.tables import JudgingPass, Run, Verdict

_BOOLEANS = {"true": True, "yes": True, "correct": True, "pass": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "wrong": False, "incorrect": False, "fail": False, "0": False}
_UNNAMED_JUDGES = {"official": "official scorer", "imported": "Imported verdicts"}


class _Label(NamedTuple):
    right: bool | None  # None where a result file gives no clear verdict.
    raw: str
    judge: str


def import_verdicts(db: Database, run: Run, files: Sequence[Path], systems: Sequence[str] = ()) -> int:
    """Add a pass that covers every answer of the run, and return its number.

    `systems` says whose answers each file is about, and may be empty where the run has one system.
    A system's files are taken in the order of its repeats.
    """
    if run.plan.headline != "accuracy":
        raise InputError(f"Run {run.id} is graded by {run.plan.headline}, which true and false cannot give.")
    with own_job(db, run.id):
        require_answers(db, run)
        answers: dict[tuple[str, int], dict[str, str]] = {}
        for system, repeat, question_id, answer in list_answers(db, run.id):
            answers.setdefault((system, repeat), {})[question_id] = answer
        benchmark = get_benchmark(run.spec.benchmark)
        assigned = _assign(sorted(answers), files, systems)
        read = {path: read_answer_file(path) for path in files}
        official = benchmark.has_official_verdicts and not any(file.from_harness for file in read.values())
        source = "official" if official else "imported"
        rows = list_questions(db, run.id)
        questions = {row.id: as_question(row) for row in rows}
        known = [KnownQuestion(row.id, row.case_id, row.text, questions[row.id].gold) for row in rows]
        verdicts = []
        for (system, repeat), path in assigned.items():
            own = answers[system, repeat]
            for question_id, row in _match_answers(path, read[path], system, own, known).items():
                key = ResultKey(run.id, system, repeat, question_id)
                label = _read_label(row, read[path].judge or _UNNAMED_JUDGES[source])
                verdicts.append(
                    _verdict(key, label, benchmark.rules, questions[question_id], own[question_id], source)
                )
        return _append(db, run.id, verdicts, source, files)


def keep_own_verdicts(db: Database, run: Run, path: Path, judge: str, rows: Mapping[str, AnswerRow]) -> None:
    """Add a result file's verdicts to the run just made from its `rows`. The caller owns the run."""
    rules, judge = get_benchmark(run.spec.benchmark).rules, judge or _UNNAMED_JUDGES["imported"]
    system = run.plan.systems[0].name
    verdicts = []
    for question in stored_questions(db, run.id):
        row = rows[question.id]
        try:
            label = _read_label(row, judge)
        except InputError:
            label = _Label(None, json.dumps(row.record.get(*VERDICT_FIELDS))[:200], mask_embedded(judge))
        key = ResultKey(run.id, system, 0, question.id)
        verdicts.append(_verdict(key, label, rules, question, row.hypothesis, "imported"))
    if any(verdict.verdict != "unjudged" for verdict in verdicts):
        _append(db, run.id, verdicts, "imported", [path])


def _append(db: Database, run_id: str, verdicts: list[Verdict], source: str, files: Sequence[Path]) -> int:
    judges = sorted({vote["judge"] for verdict in verdicts for vote in verdict.votes})
    imported = JudgingPass(
        run_id=run_id,
        number=0,  # Given when it is appended.
        source=source,
        judge_json=JudgeSpec(models=tuple(judges)).model_dump(mode="json"),
        endpoint=", ".join(f"{path.name} (SHA-256 {sha256_of(path)})" for path in files),
    )
    return append_pass(db, imported, verdicts)


def read_boolean(field: Record) -> bool:
    """Read a verdict such as true, "no" or "incorrect" by its meaning."""
    text = field.as_text().strip().lower()
    if text not in _BOOLEANS:
        raise field.error(f"expected true or false, but found {text[:40]!r}.")
    return _BOOLEANS[text]


def _assign(
    owners: list[tuple[str, int]], files: Sequence[Path], systems: Sequence[str]
) -> dict[tuple[str, int], Path]:
    needed = Counter(system for system, _ in owners)
    if not systems and len(needed) == 1:
        systems = [owners[0][0]] * len(files)
    if len(systems) != len(files) or Counter(systems) != needed:
        repeats = " and repeat" if len(owners) > len(needed) else ""
        raise InputError(
            f"A pass covers the whole run. Give one file for each system{repeats}, and name their systems "
            f"in the same order: {' '.join(f'--system {system}' for system, _ in owners)}"
        )
    in_order = sorted(zip(systems, files, strict=True), key=lambda pair: pair[0])
    return {owner: path for owner, (_, path) in zip(owners, in_order, strict=True)}


def _match_answers(
    path: Path, file: AnswerFile, system: str, answers: Mapping[str, str], known: Sequence[KnownQuestion]
) -> dict[str, AnswerRow]:
    rows, unmatched = match_questions(file.rows, known)
    if unmatched:
        raise no_match(unmatched[0])
    for question_id, row in rows.items():
        record = row.record
        if question_id not in answers:
            raise record.error(f"the run has no answer by {system} to the question {question_id!r}.")
        if row.has_hypothesis and row.hypothesis.split() != answers[question_id].split():
            raise record.error(f"the hypothesis is not the answer that {system} gave to {question_id!r}.")
    if missing := [question_id for question_id in answers if question_id not in rows]:
        raise InputError(
            f"{path} lacks verdicts on {len(missing):,} of {system}'s {len(answers):,} answers, "
            f"such as {missing[0]!r}. A pass covers the whole run."
        )
    return rows


def _read_label(row: AnswerRow, judge: str) -> _Label:
    label = row.record.child(*VERDICT_FIELDS)
    if isinstance(label.value, dict) and label.has("label"):
        label, judge = label.child("label"), label.text("model", default=judge)
    if not isinstance(label.value, dict):
        return _Label(read_boolean(label), label.as_text(), mask_embedded(judge))
    votes = [read_boolean(vote) for _, vote in label.entries()]
    if 2 * sum(votes) == len(votes):
        raise label.error("its votes have no majority.")
    return _Label(2 * sum(votes) > len(votes), json.dumps(votes), mask_embedded(judge))


def _verdict(
    key: ResultKey, label: _Label, rules: Rules, question: Question, answer: str, source: str
) -> Verdict:
    """Make a verdict from a label. Where the rules' grade agrees with it, that grade's metrics are kept."""
    vote = {"judge": label.judge, "prompt": source, "item": None, "swapped": False, "reply": label.raw}
    if label.right is None:
        cause = "The file gives no clear verdict on this answer."
        return Verdict(**key._asdict(), verdict="unjudged", votes=[vote | {"value": None}], error=cause)
    grade = rules.grade(question, answer, FixedJudge(label.right))
    return Verdict(
        **key._asdict(),
        verdict="correct" if label.right else "wrong",
        scores=grade.scores if grade.score == label.right else {},
        votes=[vote | {"value": float(label.right)}],
    )
