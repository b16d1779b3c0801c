"""Stores a planned run, with a row for every result that it owes."""

from collections.abc import Iterator
from typing import Any

from membench.command_line import command_for
from membench.engine.planning import Prepared, endpoint_of
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import runs
from membench.store.database import Database
from membench.store.tables import JudgingPass, Run


def store_run(
    db: Database, prepared: Prepared, spec: RunSpec, settings: Settings, *, run_id: str, memories_of: str
) -> Run:
    """`spec` is the prepared one, or that with another k. The caller owns `run_id`."""
    run = Run(
        id=run_id,
        name=spec.name,
        memories_of=memories_of,
        spec_json=spec.redacted().model_dump(mode="json"),
        plan_json=prepared.plan.model_dump(mode="json") | {"command": command_for(spec)},
    )
    results = (
        {"system": system.name, "repeat": repeat, "question_id": ref.id}
        for system in prepared.plan.systems
        for repeat, selection in enumerate(prepared.selections)
        for ref in selection.questions
    )
    rules = prepared.benchmark.rules
    first_pass = judging_pass(run_id, 1, spec.judge, rules, settings) if spec.judge else None
    runs.create_run(db, run, _question_rows(prepared), results, first_pass)
    return run


def judging_pass(run_id: str, number: int, judge: JudgeSpec, rules: Rules, settings: Settings) -> JudgingPass:
    return JudgingPass(
        run_id=run_id,
        number=number,
        judge_json=judge.redacted().model_dump(mode="json"),
        endpoint=next(filter(None, (endpoint_of(model, "judge", settings) for model in judge.models)), None),
        prompts=judge_prompts(rules, judge),
    )


def _question_rows(prepared: Prepared) -> Iterator[dict[str, Any]]:
    selected = {ref.id for selection in prepared.selections for ref in selection.questions}
    refs = [ref for ref in prepared.dataset.questions if ref.id in selected]
    positions = {ref.id: position for position, ref in enumerate(refs)}
    for case_id in dict.fromkeys(ref.case for ref in refs):
        for question in prepared.dataset.questions_of(case_id):
            if question.id in positions:
                erratum = prepared.faults.get(question.id)
                yield runs.question_columns(question, case_id, positions[question.id], erratum)
