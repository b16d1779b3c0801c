"""Removes memories that runs left behind: only those on record, so only what membench made."""

from collections.abc import Sequence
from typing import Any

from membench.adapters.registry import ResolvedSystem, resolve
from membench.engine.case.memory import LiveMemory, remove_workspace, workspace_of
from membench.engine.planning.destinations import server_of
from membench.engine.run.cleanup_ledger import remove_probe_leftovers
from membench.engine.run.erasing import erase_job, erase_leftovers
from membench.engine.run.stored_spec import require_secrets, revive_spec
from membench.errors import InputError, MembenchError, describe
from membench.jobs.context import JobContext
from membench.models.gateway import Gateway
from membench.redaction import Scrubber
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec
from membench.store import jobs, runs
from membench.store.database import Database, open_database
from membench.store.results import list_ingestions
from membench.store.tables import Memory, Run


def clean_up(
    job: JobContext,
    settings: Settings,
    run_id: str | None,
    kept: bool,
    adapters: Sequence[SystemSpec],
) -> tuple[int, list[str]]:
    """Remove leftover memories, but not those of a working run, nor those of --keep unless `kept`."""
    db = open_database(settings.database)
    removed, problems = (0, []) if run_id else remove_probe_leftovers(settings, adapters)
    for run in [runs.get_run(db, run_id)] if run_id else runs.own_runs(db):
        try:
            with jobs.own_job(db, run.id, wait_s=0):
                given = [entry for entry in adapters if entry.redacted() in run.spec.adapters]
                count, failures = _remove_all(db, run, settings, given, kept=kept)
        except InputError:
            if run_id:
                raise
            continue
        removed += count
        problems += failures
    if not run_id:
        erase_leftovers(db)
    return removed, problems


def delete_job(job: JobContext, settings: Settings, job_id: str) -> None:
    """Delete a run or any other job for good. "latest" is the newest run."""
    db = open_database(settings.database)
    stored = runs.get_run(db, job_id).job if job_id == "latest" else jobs.get_job(db, job_id)
    with jobs.own_job(db, stored.id):
        if stored.kind == "run":
            _, problems = _remove_all(db, runs.get_run(db, stored.id), settings, (), kept=True)
            if problems:
                raise MembenchError(
                    f"Run {stored.id} was kept, as it is the only record of a memory. {problems[0]}"
                )
        erase_job(db, stored)


def left_on_servers(db: Database, run_id: str | None = None) -> list[str]:
    """A sentence for each server that has no delete, naming the users that a run, or any run, made there."""
    lines = []
    for run in runs.own_runs(db):
        for system in run.plan.systems if run_id in (None, run.id) else ():
            query = "SELECT namespace FROM memory WHERE run_id = ? AND system = ? AND NOT remote"
            if (url := server_of(system.options)) and (users := db.rows(query, [run.id, system.name])):
                lines.append(
                    f"{url} has no delete, so it still holds what run {run.id} sent it. "
                    f"Remove these users there: {', '.join(name for (name,) in users)}."
                )
    return lines


def remove_memory(
    db: Database, memory: Memory, system: ResolvedSystem | None, spec: RunSpec, settings: Settings
) -> None:
    """Remove one recorded memory. `system` is needed only if it holds more than a local folder."""

    def record(columns: dict[str, Any], durable: bool = True) -> None:
        with db.write() as session:
            stored = session.get_one(Memory, memory.namespace)
            stored.sqlmodel_update({name: value for name, value in columns.items() if name != "warnings"})

    if memory.status == "ready":
        record({"status": "discarded"})
    if system is None or not memory.remote:
        remove_workspace(workspace_of(settings.home, memory.namespace))
        record({"removed": True})
        return
    with Gateway(settings, spec.gateway_config) as gateway:
        live = LiveMemory(system, memory.namespace, gateway.client(memory.system), settings, record)
        live.remove(memory.state)


def _remove_all(
    db: Database, run: Run, settings: Settings, given: Sequence[SystemSpec], *, kept: bool
) -> tuple[int, list[str]]:
    spare = run.spec.keep and not kept
    left = [
        memory
        for memory in list_ingestions(db, run)
        if memory.run_id == run.id and not memory.removed and not (spare and memory.status == "ready")
    ]
    if not left:
        return 0, []
    spec = revive_spec(run, given)
    scrub = Scrubber([*settings.secrets(), *spec.secrets()])
    entries = dict(zip((system.name for system in run.plan.systems), spec.adapters, strict=True))
    problems = []
    systems: dict[str, ResolvedSystem] = {}
    for memory in left:
        try:
            if memory.remote and memory.system not in systems:
                require_secrets(entries[memory.system])
                systems[memory.system] = resolve(entries[memory.system], settings)
            remove_memory(db, memory, systems.get(memory.system), spec, settings)
        except Exception as error:
            problems.append(scrub(f"{memory.system} still holds {memory.namespace}: {describe(error)}"))
    for system in systems.values():
        system.close()
    return len(left) - len(problems), problems
