"""Plans, stores and executes a new run, in the worker process."""

from contextlib import ExitStack

from membench.engine.case.resources import RunAssignment
from membench.engine.planning.plan import check_access, plan_run, store_run
from membench.engine.planning.reuse import check_kept_memories, notes_on_kept_memories
from membench.engine.process.channel import SupervisorChannel
from membench.engine.run.execution import Execution
from membench.errors import InputError
from membench.settings import Settings
from membench.spec import RunSpec
from membench.store import runs
from membench.store.database import open_database


def start(channel: SupervisorChannel, settings: Settings, spec: RunSpec, expect_sha256: str | None) -> None:
    prepared = plan_run(spec, settings, channel.progress)
    if expect_sha256 not in (None, prepared.plan.dataset.sha256):
        raise InputError(
            f"The data differs: its SHA-256 is {prepared.plan.dataset.sha256}, not {expect_sha256}."
        )
    if spec.scheduler:
        from membench.engine.cluster.coordinator import check_cluster

        check_cluster(spec, spec.judge)
    else:
        check_access(spec, spec.judge, prepared.systems, settings)

    db = open_database(settings.database)
    specs = spec.for_each_setting()
    run_ids = [runs.new_run_id() for _ in specs]
    memories_of = run_ids[0]
    if spec.eval_only:
        source = runs.get_run(db, spec.eval_only)
        check_kept_memories(db, source, prepared)
        prepared.plan.warnings.extend(notes_on_kept_memories(db, source, prepared))
        memories_of = source.memories_of
    with ExitStack() as owned:
        for run_id in {*run_ids, memories_of}:
            owned.enter_context(runs.own_run(db, run_id))
        # Stored last to first, so that "latest" is the run with the setting that was asked for.
        stored = [
            store_run(db, prepared, each, settings, run_id=run_id, memories_of=memories_of)
            for run_id, each in zip(run_ids[::-1], specs[::-1], strict=True)
        ][::-1]
        assignment = RunAssignment(run_ids[0], spec, spec.judge, 1 if spec.judge else None)
        Execution(
            db, settings, stored, assignment, prepared.systems, prepared.dataset, prepared.plan.workers
        ).run(channel)
