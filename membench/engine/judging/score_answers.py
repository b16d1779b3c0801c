"""Scores answers that were made elsewhere, and stores them as a run like any other."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from membench.benchmarks.errata import load_errata
from membench.benchmarks.protocol import Benchmark, Dataset
from membench.benchmarks.reading.files import sha256_of
from membench.benchmarks.registry import get_benchmark, open_dataset
from membench.benchmarks.sampling import Selection, categories_of
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.resources import RunAssignment
from membench.engine.judging.answer_files import VERDICT_FIELDS, AnswerFile, read_answer_file
from membench.engine.judging.import_verdicts import keep_own_verdicts
from membench.engine.judging.matching import KnownQuestion, Matches, match_questions, quoted
from membench.engine.judging.passes import append_pass, require_usable_judge
from membench.engine.planning.costs import CostEstimate, estimate_judging
from membench.engine.planning.judge_check import check_lines
from membench.engine.planning.plan import base_plan, choose_workers, judging_pass
from membench.engine.run.execution import Execution
from membench.jobs.context import JobContext
from membench.jobs.spending import check_option_models
from membench.jobs.supervisor import Launch
from membench.model_config import Spending, format_model_options
from membench.records import Case, Question
from membench.scoring.own_answers import score_own_answer
from membench.settings import Settings
from membench.spec import DEFAULT_K, TOKENS_FOR_K_HITS, JudgeSpec, RunSpec
from membench.store import jobs, runs
from membench.store.database import open_database
from membench.store.plan import ANSWER_FILE, SystemPlan
from membench.store.tables import Run

_ADAPTER = "answers"
_ERROR = re.compile(
    r"error\b|exception\b|\btraceback\b|\btimed out\b|\btimeout\b|\brate.?limit|\b(?:request|call) failed"
    r"|^failed to\b|\btoo many requests\b|\bservice unavailable\b|\bconnection re(?:fused|set)",
    re.IGNORECASE,
)
_WITH_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")  # Request ids and times differ between copies of one message.
_FEWEST_REPEATS = 3


def score_answers(
    benchmark: str,
    answers: Path,
    settings: Settings,
    *,
    data: str | None = None,
    variant: str | None = None,
    errata: str | None = None,
    judge: JudgeSpec | None = None,
    spending: Spending | None = None,
    options: Mapping[str, str] | None = None,
    dry_run: bool = False,
) -> Launch:
    """Start a run over the questions that the file answers. A result file's verdicts are its first pass.

    With `dry_run`, nothing is stored, and the result is a `CostEstimate`.
    """
    spec = RunSpec(benchmark=benchmark, adapters=[_ADAPTER], data=data, variant=variant, errata=errata)
    spec = spec.changed(k=DEFAULT_K, context_tokens=TOKENS_FOR_K_HITS)  # Only the size binds such answers.
    spec = spec.changed(benchmark_options=dict(options or {}), **(spending or Spending()).model_dump())
    if judge:
        spec = spec.changed(
            judge_models=judge.models,
            judge_style=judge.style,
            double_check=judge.double_check,
            judge_prompt=judge.prompt,
        )
    return Launch(f"{__name__}:score", settings, spec.secrets(), spec=spec, path=answers, dry_run=dry_run)


def score(
    job: JobContext, settings: Settings, spec: RunSpec, path: Path, dry_run: bool = False
) -> CostEstimate | None:
    """Store a file's answers as a run, and judge them. The cheap checks come before any download."""
    benchmark = get_benchmark(spec.benchmark)
    check_option_models(spec.model_options, spec.judge_models)
    file = read_answer_file(path)
    if benchmark.rules.multiple_choice and not spec.judge:
        spec = spec.changed(judge_models=["none"])  # Letters are checked in a pass, which calls no model.
    if spec.judge:
        require_usable_judge(benchmark.rules, spec.judge, settings, spec.gateway_config, dry_run=dry_run)
    dataset = open_dataset(spec, settings.home, job.progress)
    matches = match_questions(file.rows, _known_questions(dataset))
    selection = _select(benchmark, dataset, matches)
    answers = {question_id: row.hypothesis for question_id, row in matches.rows.items()}
    errata = (
        load_errata(benchmark, dataset, spec.errata, settings.home, job.progress) if spec.errata else None
    )
    name = _system_name(path, file)
    system = SystemPlan(name=name, adapter=_ADAPTER, answers_itself=True, source_sha256=sha256_of(path))
    plan = base_plan(benchmark, dataset, [selection], _command(spec, path))
    plan.systems, plan.ingestions, plan.workers = [system], 0, choose_workers(spec, {})
    plan.errata = {"source": errata.source, "sha256": errata.sha256} if errata else None
    caveats = [*file.caveats, *_repeated_error(list(answers.values()))]
    plan.warnings = _left_out(matches) + [f"{ANSWER_FILE} {caveat}" for caveat in caveats]
    has_verdicts = file.from_harness and any(row.record.has(*VERDICT_FIELDS) for row in file.rows)
    keeps_verdicts = has_verdicts and plan.headline == "accuracy"
    if has_verdicts and not keeps_verdicts:
        plan.warnings.append(f"The file's verdicts were not kept: true and false give no {plan.headline}.")
    run_id = jobs.new_job_id("run")
    run = Run(
        id=run_id,
        kind="answers",
        memories_of=run_id,
        spec_json=spec.redacted().model_dump(mode="json"),
        plan_json=plan.model_dump(mode="json"),
    )
    questions, results, to_judge = [], [], []
    for question, columns in _questions(dataset, selection, errata.faults if errata else {}):
        questions.append(columns)
        answer = answers[question.id]
        to_judge.append((question, answer))
        scores = score_own_answer(benchmark.rules, question, answer, spec.context_size, leaked=False)
        key = {"system": system.name, "repeat": 0, "question_id": question.id}
        results.append(key | {"status": "done", "answer": answer, "scores": scores})
    check = check_lines(spec, spec.judge, (question for question, _ in to_judge), settings)
    estimate = estimate_judging(
        benchmark.rules, spec.judge, {name: to_judge}, spec.gateway_config, check=check
    )
    if dry_run:
        return replace(estimate, warnings=plan.warnings + estimate.warnings)
    job.warn(*estimate.warnings)
    judging = judging_pass(run_id, 1, spec.judge, benchmark.rules, settings) if spec.judge else None
    db = open_database(settings.database)
    with jobs.own_job(db, run_id):
        runs.create_run(db, run, questions, results, None if keeps_verdicts else judging)
        if keeps_verdicts:
            keep_own_verdicts(db, run, path, file.judge, matches.rows)
            if judging:
                append_pass(db, judging)
        assignment = RunAssignment(run_id, spec, spec.judge, judging.number if judging else None)
        Execution(db, settings, [run], assignment, {}, None, plan.workers).run(job)
    return None


def _system_name(path: Path, file: AnswerFile) -> str:
    """Name the system after the file, led by the name inside it, since file names often repeat."""
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    inside = re.sub(r"[^\w.-]+", "-", file.system).strip("-.")
    return stem if inside in stem else f"{inside}-{stem}"


def _left_out(matches: Matches) -> list[str]:
    if not matches.unmatched:
        return []
    total = len(matches.rows) + len(matches.unmatched)
    return [
        f"No question matches {len(matches.unmatched):,} of the file's {total:,} answers, which are left "
        f"out. The first answers {quoted(matches.unmatched[0].question)}."
    ]


def _repeated_error(answers: Sequence[str]) -> list[str]:
    openings = (answer[:200] for answer in answers)
    errors = [(_WITH_DIGIT.sub("", text)[:60], text) for text in openings if _ERROR.search(text)]
    return [
        f"gives one error message as {count:,} of its {len(answers):,} answers: "
        f"{quoted(dict(errors)[shape])}. They are scored as answers, so the score may measure a broken "
        "harness and not a memory."
        for shape, count in Counter(shape for shape, _ in errors).most_common(1)
        if count >= _FEWEST_REPEATS
    ]


def _known_questions(dataset: Dataset) -> Iterator[KnownQuestion]:
    for case_id in dict.fromkeys(ref.case for ref in dataset.questions):
        for each in dataset.questions_of(case_id):
            yield KnownQuestion(each.id, case_id, each.text, each.gold)


def _select(benchmark: Benchmark, dataset: Dataset, matches: Matches) -> Selection:
    records = matches.rows
    known = {ref.id for ref in dataset.questions}
    if unknown := [question_id for question_id in records if question_id not in known]:
        raise records[unknown[0]].record.error(
            f"the data has no question {unknown[0]!r} "
            f"({len(unknown):,} of {len(records):,} ids are unknown). "
            f"Its ids look like {dataset.questions[0].id!r}."
        )
    chosen = [ref for ref in dataset.questions if ref.id in records]
    present = {ref.category for ref in chosen}
    categories = [name for name in categories_of(benchmark, dataset) if name in present]
    unmatched = f" ({len(matches.unmatched):,} more in the file matched none)" if matches.unmatched else ""
    reasons = [reason + unmatched for reason in _shortfall(benchmark, dataset, records)]
    return Selection(chosen, categories, reasons)


def _shortfall(benchmark: Benchmark, dataset: Dataset, answered: Collection[str]) -> list[str]:
    standard = [ref for ref in dataset.questions if ref.category not in benchmark.optional_categories]
    covered = sum(ref.id in answered for ref in standard)
    return [f"answers to {covered:,} of {len(standard):,} questions"] if covered < len(standard) else []


def _questions(
    dataset: Dataset, selection: Selection, faults: Mapping[str, str]
) -> Iterator[tuple[Question, dict[str, Any]]]:
    positions = {ref.id: position for position, ref in enumerate(selection.questions)}
    for case_id in dict.fromkeys(ref.case for ref in selection.questions):
        questions = dataset.questions_of(case_id)
        # The history is needed only to quote evidence, and may be huge or not downloaded.
        cited = any(question.evidence or question.evidence_sessions for question in questions)
        history = MaskedHistory(dataset.case(case_id) if cited else Case(case_id, [], questions))
        for question in questions:
            if question.id in positions:
                columns = runs.question_columns(
                    question, case_id, positions[question.id], faults.get(question.id)
                )
                yield question, columns | {"excerpt": history.excerpt(question)}


def _command(spec: RunSpec, path: Path) -> str:
    options = [
        ("--benchmark", spec.benchmark),
        ("--data", spec.data),
        ("--variant", spec.variant),
        *(("--option", f"{name}={value}") for name, value in spec.benchmark_options.items()),
        ("--errata", spec.errata),
        ("--answers", str(path)),
        *(("--judge-model", model) for model in spec.redacted().judge_models),
        ("--judge-style", "lenient" if spec.judge_style == "lenient" else None),
        ("--judge-prompt", spec.judge_prompt and "judge-prompt.txt"),
        *(("--model-option", text) for text in format_model_options(spec.redacted().model_options)),
    ]
    words = [word for flag, value in options if value for word in (flag, value)]
    return shlex.join(["membench", "score", *words, *(["--double-check"] if spec.double_check else [])])
