"""Works out what extending a run adds, what of it must be paid for, and whether the two can be mixed."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from membench.benchmarks.sampling import NOTHING_LEFT_OUT
from membench.engine.case.masking import MaskedHistory
from membench.engine.planning.costs import CostEstimate, CostLine
from membench.engine.planning.estimate import estimate_prepared
from membench.engine.planning.plan import Prepared, endpoint_of
from membench.engine.planning.reuse import history_hashes, is_same_system, other_history
from membench.engine.scheduling.tasks import kept_memories
from membench.errors import InputError
from membench.scoring.judge import judge_prompts
from membench.settings import Settings
from membench.store.database import Database
from membench.store.extending import Inheritance
from membench.store.plan import DROPPED, Extension, RunPlan, SystemPlan, edited_golds
from membench.store.results import list_answers, list_ingestions, list_passes, list_questions
from membench.store.runs import question_columns
from membench.store.tables import JudgingPass, QuestionRow, Run


@dataclass(frozen=True)
class Growth:
    """An extension that is ready to be stored. Nothing has been spent on it."""

    prepared: Prepared  # As for a fresh run of the new size.
    plan: RunPlan  # With what it discloses of the old run.
    inheritance: Inheritance
    questions: Counter[str]  # Still to ask, by system.
    ingestions: Counter[str]


def plan_growth(
    db: Database, settings: Settings, old: Run, judging: JudgingPass | None, prepared: Prepared
) -> Growth:
    before, asked = old.plan, list_questions(db, old.id)
    if difference := _difference(old, judging, asked, prepared):
        raise InputError(f"Cannot extend run {old.id}: {difference}. Start a new run instead.")
    done = {row[:3] for row in list_answers(db, old.id)}
    todo = [
        (name, ref.case, repeat)
        for name in prepared.systems
        for repeat, selection in enumerate(prepared.selections)
        for ref in selection.questions
        if (name, repeat, ref.id) not in done
    ]
    systems = _systems_to_disclose(old, prepared, asking={name for name, _, _ in todo})
    ingesting = set(todo) - _reusable(db, old, prepared)
    again = ingesting & {(each.system, each.case_id, each.repeat) for each in list_ingestions(db, old)}
    refs = {ref for selection in prepared.selections for ref in selection.questions}
    sha256 = before.dataset.sha256
    extension = Extension(
        of=old.id,
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        questions=(len(asked), len(refs)),
        conversations=(len({row.case_id for row in asked}), len({ref.case for ref in refs})),
        systems=list(prepared.systems)[len(before.systems) :],
        results_kept=len(done),
        ingested_again=dict(Counter(name for name, _ in sorted({key[:2] for key in again}))),
        passes_left=max(0, len(list_passes(db, old.id)) - 1),
        data_sha256=None if sha256 == prepared.plan.dataset.sha256 else sha256,
    )
    if len(refs) == len(asked) and not extension.systems:
        raise InputError(
            f"This adds nothing to the {len(asked):,} questions of run {old.id}. Add a system with "
            "--adapter, or questions with a higher --limit, and with --max-cases or --data if need be."
        )
    notes = [
        *prepared.plan.warnings,
        *(note for note in before.warnings if note != NOTHING_LEFT_OUT),
        *_lesser_changes(old, judging, prepared, settings),
    ]
    disclosed = {
        "systems": systems,
        "extensions": [*before.extensions, extension],
        "looks": before.looks + (len(refs) > len(asked) or before.race is not None),
        "histories": history_hashes(prepared),
        "borrows_from": sorted({kept.run_id for kept in kept_memories(db, old).values()}),
        "gold_edits": [edit.model_copy(update={"cost_usd": 0.0}) for edit in before.gold_edits],
        "narrowed": [*prepared.plan.narrowed, *(text for text in before.narrowed if DROPPED in text)],
        "processes": before.processes,
        "served_models": before.served_models,
        "warnings": list(dict.fromkeys(notes)),
    }
    plan = prepared.plan.model_copy(update=disclosed)
    questions, ingestions = (Counter(name for name, _, _ in keys) for keys in (todo, ingesting))
    return Growth(prepared, plan, Inheritance(old, judging, again), questions, ingestions)


def estimate_growth(growth: Growth, settings: Settings) -> CostEstimate:
    """Estimate an extension's cost, with each new question or ingestion at the run's average."""
    whole, added = estimate_prepared(growth.prepared, settings), growth.plan.extensions[-1]
    judging = growth.inheritance.judging

    def share(line: CostLine) -> float:
        if line.system not in growth.prepared.systems:  # The judge's check.
            return not (judging and judging.judge_check)
        if line.phase == "ingest":
            return growth.ingestions[line.system] / growth.plan.ingestions
        return growth.questions[line.system] / whole.searches

    work = (
        f"Results taken over from run {added.of}: {added.results_kept:,}. "
        f"New results: {growth.questions.total():,}. Ingestions: {growth.ingestions.total():,}."
    )
    if again := ", ".join(f"{name} ({count:,})" for name, count in added.ingested_again.items()):
        work += f" With no kept memory to reuse, these must ingest conversations again: {again}."
    lines = [line.times(share(line)) for line in whole.lines if share(line)]
    estimate = CostEstimate.of_work(work, lines, growth.prepared.spec.gateway_config, 0.0)
    return replace(estimate, sensitivity=whole.sensitivity if growth.plan.looks == 1 else "")


def _systems_to_disclose(old: Run, prepared: Prepared, asking: set[str]) -> list[SystemPlan]:
    """Return each system as it was when it gave its results. Refuse to ask more of one that has changed."""
    systems = list(prepared.plan.systems)
    for at, (was, now) in enumerate(zip(old.plan.systems, prepared.plan.systems, strict=False)):
        if was.has_code_of(now):
            continue
        if was.name in asking:
            raise InputError(
                f"Cannot extend run {old.id}: the code of {was.name} has changed, so its score would mix two "
                "versions. Start a new run instead."
            )
        systems[at] = was
    return systems


def _reusable(db: Database, old: Run, prepared: Prepared) -> set[tuple[str, str, int]]:
    """Return the kept memories that can be reopened. A history that is loaded in parts has none."""
    kept = {key for key in kept_memories(db, old) if prepared.systems[key[0]].traits.reopenable}
    cases = {case for _, case, _ in kept}
    in_time = prepared.benchmark.rules.asks_in_time
    staged = {c for c in cases if in_time and MaskedHistory(prepared.dataset.case(c), in_time=True).is_staged}
    return {key for key in kept if key[1] not in staged}


def _difference(
    old: Run, judging: JudgingPass | None, asked: list[QuestionRow], prepared: Prepared
) -> str | None:
    """Say how the new run would differ from the old one's experiment, or None if it would not."""
    before, now = old.plan, prepared.plan
    for system in before.systems:
        if not is_same_system(system, prepared.systems[system.name]):
            return f"the options of {system.name} have changed"
    readers = [((plan.reader or {}) | {"endpoint": None}, plan.reader_prompts) for plan in (before, now)]
    if readers[0] != readers[1]:
        return "the reader has changed"
    if judging and judge_prompts(prepared.benchmark.rules, judging.judge) != judging.prompts:
        return "the judge's prompts have changed"
    corrected = {id_ for id_, gold in edited_golds(before.gold_edits).items() if gold}
    if corrected and len(now.systems) > len(before.systems):
        return (
            f"a new system cannot be scored by the gold of {min(corrected)}, which you corrected in the run"
        )
    if before.dataset.sha256 == now.dataset.sha256:
        return None
    cases = sorted({row.case_id for row in asked})
    if difference := other_history(old, prepared, cases):
        return difference
    current = {each.id: each for case in cases for each in prepared.dataset.questions_of(case)}
    for row in asked:
        question = current.get(row.id)
        if question and row.id in corrected:
            continue
        columns = question and question_columns(question, row.case_id, row.position, row.erratum)
        if not columns or json.loads(json.dumps(columns, default=dict)) != row.model_dump(include={*columns}):
            return f"its question {row.id} is not in the data as it was asked"
    return None


def _lesser_changes(
    old: Run, judging: JudgingPass | None, prepared: Prepared, settings: Settings
) -> Iterator[str]:
    before, now = old.plan, prepared.plan
    if (before.reader or {}).get("endpoint") != (now.reader or {}).get("endpoint"):
        yield f"The reader of run {old.id} was at another endpoint."
    if judging and judging.endpoint not in [endpoint_of(m, "judge", settings) for m in judging.judge.models]:
        yield f"The judge of run {old.id} was at another endpoint."
    if before.workers != now.workers:
        yield f"Run {old.id} had {before.workers} workers, so latencies mix two levels of concurrency."
