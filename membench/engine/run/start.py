"""Plans, stores and executes a new run, in the worker process."""

from collections.abc import Mapping
from contextlib import ExitStack

from membench.adapters.system import ResolvedSystem
from membench.engine.case.resources import RunAssignment
from membench.engine.planning.estimate import warnings_of_cap
from membench.engine.planning.plan import check_access, plan_run, store_run
from membench.engine.planning.reuse import check_kept_memories, history_hashes, notes_on_kept_memories
from membench.engine.planning.spending import check_spending
from membench.engine.run.execution import Execution
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import jobs, runs
from membench.store.database import open_database
from membench.store.plan import Original


def start(job: JobContext, settings: Settings, spec: RunSpec, original: Original | None) -> None:
    """Plan, store and execute a new run. `original` is the scorecard that it repeats, if it is a repeat."""
    source = runs.get_run(open_database(settings.database), spec.eval_only) if spec.eval_only else None
    if source:
        runs.require_own(source, "queried again")
    prepared = plan_run(spec, settings, job.progress, source)
    spec = prepared.spec
    if original:
        if (found := prepared.plan.dataset.sha256) != original.sha256:
            raise InputError(f"The data differs: its SHA-256 is {found}, not {original.sha256}.")
        prepared.plan.repeat_of, prepared.plan.looks = original, original.looks
    inherited = spec.model_options if original or source else ()
    job.warn(*check_spending(spec, spec.judge, prepared.systems, inherited))
    check_reachable(spec, spec.judge, prepared.systems, settings)
    job.warn(*warnings_of_cap(prepared, settings))

    db = open_database(settings.database)
    specs = spec.for_each_setting()
    run_ids = [jobs.new_job_id("run") for _ in specs]
    memories_of, prepared.plan.histories = run_ids[0], history_hashes(prepared)
    if source:
        check_kept_memories(db, source, prepared)
        prepared.plan.warnings.extend(notes_on_kept_memories(db, source, prepared))
        memories_of, prepared.plan.borrows_from = source.memories_of, source.plan.borrows_from
    with ExitStack() as owned:
        for run_id in {*run_ids, memories_of, *prepared.plan.borrows_from}:
            owned.enter_context(jobs.own_job(db, run_id))
        # Stored last to first, so that "latest" is the run with the setting that was asked for.
        stored = [
            store_run(db, prepared, each, settings, run_id=run_id, memories_of=memories_of)
            for run_id, each in zip(run_ids[::-1], specs[::-1], strict=True)
        ][::-1]
        assignment = RunAssignment(run_ids[0], spec, spec.judge, 1 if spec.judge else None)
        Execution(
            db, settings, stored, assignment, prepared.systems, prepared.dataset, prepared.plan.workers
        ).run(job)


def check_reachable(
    spec: RunSpec, judge: JudgeSpec | None, systems: Mapping[str, ResolvedSystem], settings: Settings
) -> None:
    """Check the keys where the run will work: on each worker of its cluster, or else here."""
    if spec.scheduler:
        from membench.engine.cluster.coordinator import check_cluster

        check_cluster(spec, judge)
    else:
        check_access(spec, judge, systems, settings)
