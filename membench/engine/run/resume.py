"""Resumes a run that has work left: pending questions, errors or unjudged answers.

An `--until-settled` run carries on with its waves. Once it has finished, it goes on to the full run.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from membench.benchmarks.registry import get_benchmark
from membench.engine.case.resources import DEFAULT_WORKERS, RunAssignment
from membench.engine.planning.costs import CostEstimate
from membench.engine.planning.estimate import is_far_below_cap
from membench.engine.planning.plan import Prepared, choose_workers, endpoint_of, plan_run
from membench.engine.planning.remaining import estimate_remaining
from membench.engine.planning.reuse import is_same_system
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
from membench.engine.scheduling.tasks import unfinished_tasks
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.scoring.judge import judge_prompts
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec
from membench.store import jobs, runs
from membench.store.database import Database, open_database
from membench.store.progress import current_pass, stopped_pass
from membench.store.races import extend_to_full_run
from membench.store.results import list_passes, systems_with_results
from membench.store.tables import JudgingPass, Run


def resume(
    job: JobContext,
    settings: Settings,
    run_id: str,
    adapters: Sequence[SystemSpec],
    changes: Mapping[str, Any],
    dry_run: bool = False,
) -> CostEstimate | None:
    db = open_database(settings.database)
    run = runs.get_run(db, run_id)
    if run.has_imported_pass(current_pass(db, run.id)):  # Only a pass that was added here can be resumed.
        runs.require_own(run, "resumed")
    group, judge_only = _with_sweep(db, run), run.imported is not None
    with ExitStack() as owned:
        for each in sorted({run.memories_of, *run.plan.borrows_from, *(member.id for member in group)}):
            owned.enter_context(jobs.own_job(db, each))
        spec = revive_spec(run, adapters).amended(**changes)
        tasks = unfinished_tasks(db, group, judge_only=judge_only)
        finished = run.state == "finished" and not stopped_pass(db, run.id)
        finished_race = run.plan.race if finished and not judge_only else None
        unasked = bool(finished_race and (finished_race.settled or finished_race.left))
        judging = next((p for p in list_passes(db, run.id) if p.number == current_pass(db, run.id)), None)
        notes = _check_judge(run, judging, settings) if (tasks or unasked) and judging else []
        prepared, mended = None, {}
        if unasked or any(task.needs_history for task in tasks):
            for entry in spec.adapters:
                require_secrets(entry)
            prepared = plan_run(spec.changed(errata=None), settings, job.progress, run)
            notes += _check_unchanged(run, prepared)
            searching = prepared.systems if unasked else {task.system for task in tasks if task.needs_memory}
            mended = _mended_sources(db, group, prepared, searching)
            notes += [f"The code of {name} was changed before it gave its first result." for name in mended]
        systems = prepared.systems if prepared else {}
        judge = judging.judge if judging and (tasks or unasked or not finished) else None
        require_command_secrets(spec.answer_model, *(judge.models if judge else ()))
        if tasks or unasked:
            called = models_called(spec, judge, systems)
            job.warn(*check_spending(spec, judge, systems, run.spec.model_options))
            notes += option_changes(run.spec, spec, called, "On a resume")
            if not dry_run:  # A system may call models that it does not announce.
                require_option_secrets(spec, [*called, *spec.model_options] if systems else called)
        else:  # No call will be made with them, so the scorecard must not state them.
            changes = {name: value for name, value in changes.items() if name != "model_options"}
        if not systems:  # Judging alone is no work for a cluster, and needs no adapter there.
            spec = spec.changed(scheduler=None)
        workers = (
            choose_workers(spec, systems) if changes.get("workers") else run.plan.workers or DEFAULT_WORKERS
        )
        if workers != run.plan.workers and run.plan.workers:
            notes.append(f"A resume used {workers} workers, so latencies mix two levels of concurrency.")
        owner = run.id if spec.eval_only else run.memories_of
        owner = owner if any(other.id == owner for other in runs.list_runs(db)) else run.id
        assignment = RunAssignment(owner, spec, judge, judging.number if judging else None)
        dataset = prepared.dataset if prepared else None
        execution = Execution(db, settings, group, assignment, systems, dataset, workers, judge_only)
        spent_usd = execution.spent_usd()
        estimate = partial(
            estimate_remaining, db, settings, group, tasks, spec=spec, judge=judge, prepared=prepared
        )
        if dry_run:
            return estimate(spent_usd=spent_usd)
        if tasks or unasked:
            check_reachable(spec, judge, systems, settings)
        if not (prepared and is_far_below_cap(prepared, spent_usd)):
            job.warn(*estimate(spent_usd=spent_usd).warnings)
        for member in group:
            _store_changes(db, member, changes, notes)
            if mended:
                runs.replace_sources(db, member.id, mended)
        if finished_race:
            extend_to_full_run(db, run.id, finished_race)
        execution.run(job)
    return None


def _with_sweep(db: Database, run: Run) -> list[Run]:
    """Return the run and the other stopped runs of its sweep, so that they share one ingestion."""
    if current_pass(db, run.id) not in (None, 1) or run.spec.eval_only:
        return [run]
    return [run] + [
        other
        for other in runs.list_runs(db)
        if other.memories_of == run.memories_of
        and other.id != run.id
        and other.state != "finished"
        and not other.spec.eval_only
        and current_pass(db, other.id) in (None, 1)
    ]


def _check_judge(run: Run, judging: JudgingPass, settings: Settings) -> list[str]:
    if judge_prompts(get_benchmark(run.spec.benchmark).rules, judging.judge) != judging.prompts:
        raise InputError(
            f"Cannot resume run {run.id}: the judge's prompts have changed. Re-judge it instead."
        )
    endpoint = endpoint_of(judging.judge.models[0], "judge", settings)
    moved = endpoint and judging.endpoint and endpoint != judging.endpoint
    return (
        [f"Judging pass {judging.number} was resumed against another endpoint, {endpoint}."] if moved else []
    )


def _check_unchanged(run: Run, prepared: Prepared) -> list[str]:
    """Refuse what would mix two experiments in one run. Return the lesser changes, for disclosure."""
    old = run.plan
    new = type(old).model_validate(prepared.plan.model_dump(mode="json"))
    old_reader, new_reader = dict(old.reader or {}), dict(new.reader or {})
    old_endpoint, new_endpoint = old_reader.pop("endpoint", None), new_reader.pop("endpoint", None)
    before = {
        "data set": (old.dataset.sha256, old.dataset.options),
        "reader": (old_reader, old.reader_prompts),
    }
    after = {
        "data set": (new.dataset.sha256, new.dataset.options),
        "reader": (new_reader, new.reader_prompts),
    }
    changed = [name for name in before if before[name] != after[name]]
    if [system.name for system in old.systems] != list(prepared.systems) or not all(
        is_same_system(system, prepared.systems[system.name]) for system in old.systems
    ):
        changed.append("adapters or their options")
    if changed:
        raise InputError(f"Cannot resume run {run.id}: its {' and '.join(changed)} changed since it started.")
    notes = list(new.warnings)
    if old_endpoint != new_endpoint:
        notes.append(f"The reader was resumed against another endpoint, {new_endpoint}.")
    for was, now in zip(old.systems, new.systems, strict=True):
        if was.sdk_version != now.sdk_version:
            notes.append(f"The code of {now.name} changed before a resume, so its results mix two versions.")
    return notes


def _mended_sources(
    db: Database, group: Sequence[Run], prepared: Prepared, searching: Collection[str]
) -> dict[str, str | None]:
    """Return the new hash of each edited system that has work left. Refuse one that also has results."""
    run = group[0]
    edited = {
        now.name: now.source_sha256
        for was, now in zip(run.plan.systems, prepared.plan.systems, strict=True)
        if was.source_sha256 != now.source_sha256 and now.name in searching
    }
    if mixed := edited.keys() & {name for each in group for name in systems_with_results(db, each.id)}:
        raise InputError(
            f"Cannot resume run {run.id}: the file of {min(mixed)} has changed, so its score would mix two "
            "versions. Start a new run, which reuses any cached replies, or put the old file back."
        )
    return edited


def _store_changes(db: Database, run: Run, changes: Mapping[str, Any], notes: list[str]) -> None:
    if changes:
        changed: RunSpec = run.spec.amended(**changes)
        runs.update_run(db, run.id, spec_json=changed.redacted().model_dump(mode="json"))
    runs.add_warnings(db, run.id, notes)
