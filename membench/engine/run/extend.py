"""Makes a new run from a finished one's settings and results, and does only the work that is added."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from membench import __version__
from membench.engine.case.resources import RunAssignment
from membench.engine.planning.costs import CostEstimate
from membench.engine.planning.estimate import is_far_below_cap
from membench.engine.planning.extension import estimate_growth, plan_growth
from membench.engine.planning.plan import Prepared, plan_run, resolve_systems, store_run
from membench.engine.planning.spending import check_spending, models_called
from membench.engine.run.execution import Execution
from membench.engine.run.start import check_reachable
from membench.engine.run.stored_spec import (
    option_changes,
    require_command_secrets,
    require_option_secrets,
    require_secrets,
    revive_spec,
)
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.outcomes.rows import leading_passes
from membench.outcomes.stored import read_recorded
from membench.settings import Settings
from membench.spec import Mark, RunSpec, SystemSpec
from membench.store import jobs, runs
from membench.store.database import Database, open_database
from membench.store.extending import take_over
from membench.store.results import list_ingestions, list_passes
from membench.store.tables import JudgingPass, Run

# The settings that an extension may be given. Any other would make it another experiment.
_MAY_CHANGE = {
    *("limit", "max_cases", "data", "name", "keep", "cache", "acknowledge"),
    *("workers", "limits", "scheduler", "budget", "prices", "model_options"),
}
_ASKED = "SELECT DISTINCT repeat, question_id FROM result WHERE run_id = ?"


def extend(
    job: JobContext,
    settings: Settings,
    run_id: str,
    adapters: Sequence[SystemSpec],
    changes: Mapping[str, Any],
    dry_run: bool = False,
) -> CostEstimate | None:
    db = open_database(settings.database)
    old = runs.get_run(db, run_id)
    _require_extendable(db, old, changes)
    with ExitStack() as owned:
        for each in sorted({old.id, old.memories_of, *old.plan.borrows_from}):
            owned.enter_context(jobs.own_job(db, each))
        judging = _headline_pass(db, old)
        prepared = _plan(job, db, settings, old, _grown_spec(old, judging, adapters, changes, settings))
        spec, growth = prepared.spec, plan_growth(db, settings, old, judging, prepared)
        called = models_called(spec, spec.judge, prepared.systems)
        if changed := option_changes(old.spec, spec, [*models_called(old.spec, spec.judge, {}), ""], "Here"):
            raise InputError(f"An extension keeps the model options of run {old.id}. {changed[0]}")
        job.warn(*check_spending(spec, spec.judge, prepared.systems, old.spec.model_options))
        if dry_run:
            return estimate_growth(growth, settings)
        require_option_secrets(spec, [*called, *spec.model_options])
        check_reachable(spec, spec.judge, prepared.systems, settings)
        if not is_far_below_cap(prepared):
            estimate = estimate_growth(growth, settings)
            job.note(f"{estimate.work} {estimate.summary}")
            job.warn(*estimate.warnings)
        new_id = jobs.new_job_id("run")
        with jobs.own_job(db, new_id):
            store_run(db, prepared, spec, settings, run_id=new_id, memories_of=new_id)
            take_over(db, new_id, growth.inheritance, growth.plan)
            if not growth.plan.borrows_from:
                owned.close()  # Nothing more is needed of the old run.
            assignment = RunAssignment(new_id, spec, spec.judge, 1 if spec.judge else None)
            stored, workers = [runs.get_run(db, new_id)], prepared.plan.workers
            Execution(db, settings, stored, assignment, prepared.systems, prepared.dataset, workers).run(job)
    return None


def _require_extendable(db: Database, old: Run, changes: Mapping[str, Any]) -> None:
    runs.require_own(old, "extended")
    if others := sorted(changes.keys() - _MAY_CHANGE):
        raise InputError(
            f"An extension keeps the settings of its run, so it cannot change {others[0].replace('_', ' ')}. "
            "It takes --adapter, --limit, --max-cases and --data."
        )
    version = old.plan.membench_version
    if old.kind == "answers":
        problem = "its answers were made elsewhere. Give `membench score` the longer file"
    elif old.state != "finished":
        problem = f"it is {old.state}. Finish it first, with `membench resume {old.id}`"
    elif version.split(".")[:2] != __version__.split(".")[:2]:
        problem = f"membench {version} made it, by other rules. Extend its repeat: `membench repeat {old.id}`"
    elif old.memories_of != old.id and not list_ingestions(db, old):
        problem = "the run that ingested for it was deleted, with what that cost. Start a new run instead"
    else:
        return
    raise InputError(f"Cannot extend run {old.id}: {problem}.")


def _headline_pass(db: Database, old: Run) -> JudgingPass | None:
    """Return the last judge model's pass that gave the headline. A file cannot judge new answers."""
    passes = {each.number: each for each in list_passes(db, old.id) if each.source == "judge"}
    leading = [number for number in leading_passes(read_recorded(db, old)) if number in passes]
    return passes[leading[-1]] if leading else next(iter(passes.values()), None)


def _grown_spec(
    old: Run,
    judging: JudgingPass | None,
    given: Sequence[SystemSpec],
    changes: Mapping[str, Any],
    settings: Settings,
) -> RunSpec:
    """Return the old run's spec with the additions, and change to that run's working folder."""
    here, changes = Path.cwd(), dict(changes)
    joining = [entry for entry in given if entry.redacted() not in old.spec.adapters]
    spec = revive_spec(old, [entry for entry in given if entry not in joining])
    if Path.cwd() != here:
        joining = [
            entry.model_copy(update={"adapter": str(here / entry.adapter)}) if entry.is_class_file else entry
            for entry in joining
        ]
        if "data" in changes and (here / changes["data"]).exists():
            changes["data"] = str(here / changes["data"])
    for entry in spec.adapters:
        require_secrets(entry)
    fields = {name: RunSpec.model_fields[name].default for name in RunSpec.marked(Mark.NOT_INHERITED)}
    fields |= {"eval_only": None, "until_settled": False, "margin": None, "include": ()}
    if "max_cases" in changes:  # It takes the place of the other filters on cases.
        fields |= {"cases": (), "start": 0}
    if judging and (judge := judging.judge) != old.spec.judge:
        fields |= {
            "answer_model": spec.reader_model,
            "judge_models": judge.models,
            "judge_style": judge.style,
        }
        fields |= {"double_check": judge.double_check, "judge_prompt": judge.prompt}
    if joining:
        fields["adapters"] = [*_keeping_names(old, spec.adapters, joining, settings), *joining]
    spec = spec.changed(**fields).amended(**changes)
    require_command_secrets(spec.answer_model, *spec.judge_models)
    return spec


def _keeping_names(
    old: Run, entries: Sequence[SystemSpec], joining: Sequence[SystemSpec], settings: Settings
) -> list[SystemSpec]:
    """Label each old system whose name would change because another with its adapter joins."""
    systems = resolve_systems([*entries, *joining], settings)
    for system in systems.values():
        system.close()
    return [
        entry if name == was.name else entry.model_copy(update={"label": was.name})
        for entry, was, name in zip(entries, old.plan.systems, systems, strict=False)
    ]


def _plan(job: JobContext, db: Database, settings: Settings, old: Run, spec: RunSpec) -> Prepared:
    """Plan a fresh run of the new size, and make its sample hold every question of the old run."""
    prepared = plan_run(spec, settings, job.progress, old)
    asked = set(map(tuple, db.rows(_ASKED, [old.id])))
    drawn = {(repeat, ref.id) for repeat, each in enumerate(prepared.selections) for ref in each.questions}
    ids = {id_ for (id_,) in db.rows("SELECT id FROM question WHERE run_id = ?", [old.id])}
    vanished = ids - {ref.id for ref in prepared.dataset.questions}
    if vanished or (asked <= drawn and ids <= {id_ for _, id_ in drawn}):
        return prepared  # A question that the data no longer has is refused with the other differences.
    if spec.resample and spec.repeats > 1:
        raise InputError(f"Run {old.id} drew a sample for each repeat, so only a higher --limit extends it.")
    if len(ids) > (spec.limit or len(ids)):
        raise InputError(
            f"--limit counts the {len(ids):,} questions that run {old.id} has. Give a higher one."
        )
    for system in prepared.systems.values():
        system.close()
    return plan_run(spec.changed(include=sorted(ids)), settings, job.progress, old)
