"""Imports verdicts made elsewhere, such as by a benchmark's own scorer, as a judging pass."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import sha256_of
from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.answer_files import KnownQuestion, match_questions, read_answer_rows
from membench.engine.judging.passes import append_pass, require_answers
from membench.errors import InputError
from membench.redaction import mask_embedded
from membench.scoring.interface import Grade
from membench.scoring.judge import FixedJudge
from membench.spec import JudgeSpec
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.results import as_question, list_questions
from membench.store.runs import own_run
from membench.store.tables import JudgingPass, Run, Verdict

_VERDICT_FIELDS = ("autoeval_label", "correct", "label", "verdict", "score_bool", "grade")
_BOOLEANS = {"true": True, "yes": True, "correct": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "wrong": False, "incorrect": False, "0": False}
_UNNAMED_JUDGES = {"official": "official scorer", "imported": "Imported verdicts"}
_ANSWERS = "SELECT system, repeat, question_id, answer FROM result WHERE run_id = ? AND status = 'done'"


class _Label(NamedTuple):
    right: bool
    raw: str
    judge: str


def import_verdicts(db: Database, run: Run, files: Sequence[Path], systems: Sequence[str] = ()) -> int:
    """Add a pass that covers every answer of the run, and return its number.

    `systems` says whose answers each file is about, and may be empty where the run has one system.
    A system's files are taken in the order of its repeats.
    """
    if run.plan.headline != "accuracy":
        raise InputError(f"Run {run.id} is graded by {run.plan.headline}, which true and false cannot give.")
    with own_run(db, run.id):
        require_answers(db, run)
        answers: dict[tuple[str, int], dict[str, str]] = {}
        for system, repeat, question_id, answer in db.rows(_ANSWERS, [run.id]):
            answers.setdefault((system, repeat), {})[question_id] = answer
        benchmark = get_benchmark(run.spec.benchmark)
        source = "official" if benchmark.has_official_verdicts else "imported"
        rows = list_questions(db, run.id)
        questions = {row.id: as_question(row) for row in rows}
        known = [KnownQuestion(row.id, row.case_id, row.text) for row in rows]
        verdicts = []
        for (system, repeat), path in _assign(sorted(answers), files, systems).items():
            own = answers[system, repeat]
            for question_id, label in _read_labels(path, system, own, known, source).items():
                grade = benchmark.rules.grade(
                    questions[question_id], own[question_id], FixedJudge(label.right)
                )
                verdicts.append(
                    _verdict(ResultKey(run.id, system, repeat, question_id), label, grade, source)
                )
        judges = sorted({vote["judge"] for verdict in verdicts for vote in verdict.votes})
        imported = JudgingPass(
            run_id=run.id,
            number=0,  # Given when it is appended.
            source=source,
            judge_json=JudgeSpec(models=tuple(judges)).model_dump(mode="json"),
            endpoint=", ".join(f"{path.name} (SHA-256 {sha256_of(path)})" for path in files),
        )
        return append_pass(db, imported, verdicts)


def read_boolean(field: Record) -> bool:
    """By its meaning, not by truthiness: the text "false" is false."""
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


def _read_labels(
    path: Path, system: str, answers: Mapping[str, str], known: Sequence[KnownQuestion], source: str
) -> dict[str, _Label]:
    verdicts: dict[str, _Label] = {}
    for question_id, row in match_questions(read_answer_rows(path, _VERDICT_FIELDS), known).items():
        record = row.record
        if question_id not in answers:
            raise record.error(f"the run has no answer by {system} to the question {question_id!r}.")
        if row.has_hypothesis and row.hypothesis.split() != answers[question_id].split():
            raise record.error(f"the hypothesis is not the answer that {system} gave to {question_id!r}.")
        label, judge = record.child(*_VERDICT_FIELDS), _UNNAMED_JUDGES[source]
        if isinstance(label.value, dict):
            label, judge = label.child("label"), label.text("model", default=judge)
        verdicts[question_id] = _Label(read_boolean(label), label.as_text(), mask_embedded(judge))
    if missing := [question_id for question_id in answers if question_id not in verdicts]:
        raise InputError(
            f"{path} lacks verdicts on {len(missing):,} of {system}'s {len(answers):,} answers, "
            f"such as {missing[0]!r}. A pass covers the whole run."
        )
    return verdicts


def _verdict(key: ResultKey, label: _Label, grade: Grade, source: str) -> Verdict:
    """The rules' own grade lends its named metrics, such as abstention accuracy, where it agrees."""
    vote = {"judge": label.judge, "prompt": source, "item": None, "swapped": False}
    return Verdict(
        **key._asdict(),
        verdict="correct" if label.right else "wrong",
        scores=grade.scores if grade.score == label.right else {},
        votes=[vote | {"reply": label.raw, "value": float(label.right)}],
    )
