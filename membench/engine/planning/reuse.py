"""Decides whether a run may query another run's memories, and what it must disclose."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from membench.adapters.system import ResolvedSystem
from membench.benchmarks.protocol import Dataset
from membench.engine.case.masking import MaskedHistory
from membench.engine.planning.plan import Prepared, system_plan
from membench.engine.scheduling.tasks import kept_memories
from membench.errors import InputError
from membench.store import runs
from membench.store.database import Database
from membench.store.plan import SystemPlan
from membench.store.tables import Run

_INGESTED_WITH = "SELECT system FROM usage WHERE run_id = ? AND phase = 'ingest' AND model = ?"


def is_same_system(stored: SystemPlan, system: ResolvedSystem) -> bool:
    """Whether a system has its stored options. A built-in option added since counts only if given."""
    options = system_plan(stored.name, system).model_dump(mode="json")["options"]
    added = options.keys() - stored.options.keys() - system.arguments.keys() if system.built_in else set()
    shared = {name: value for name, value in options.items() if name not in added}
    return (stored.adapter, stored.options) == (system.adapter, shared)


def history_hashes(prepared: Prepared) -> dict[str, str]:
    """Hash each case's messages in the user's own data, which stay the same as questions are added."""
    if not prepared.benchmark.needs_data or prepared.plan.dataset.pinned:
        return {}
    cases = dict.fromkeys(ref.case for selection in prepared.selections for ref in selection.questions)
    return {case: _history_hash(prepared.dataset, case) for case in cases}


def _history_hash(dataset: Dataset, case: str) -> str:
    return hashlib.sha256(json.dumps(dataset.case(case).sessions).encode()).hexdigest()[:16]


def other_history(source: Run, prepared: Prepared, cases: Iterable[str]) -> str | None:
    """Say how these cases' histories differ from those that `source` ingested, or None if they match."""
    old, new = source.plan, prepared.plan.dataset
    if (old.dataset.sha256, old.dataset.options) == (new.sha256, new.options):
        return None
    if not old.histories or old.dataset.name != new.name:
        return "it ingested other data"
    present = {ref.case for ref in prepared.dataset.questions}
    for case in (case for case in cases if case in old.histories):
        if case not in present or _history_hash(prepared.dataset, case) != old.histories[case]:
            return f"it ingested other data: the messages of {case} are not the same"
    return None


def check_kept_memories(db: Database, source: Run, prepared: Prepared) -> None:
    """Refuse an eval-only run unless the same systems kept memories of the same histories."""
    refusal = f"Cannot reuse the memories of run {source.id}"
    old, cases = source.plan, {ref.case for each in prepared.selections for ref in each.questions}
    if difference := other_history(source, prepared, sorted(cases)):
        raise InputError(f"{refusal}: {difference}.")
    if early := _asked_early(prepared):
        raise InputError(
            f"{refusal}: they hold messages that are dated after the question {early}. Run it afresh."
        )
    kept = kept_memories(db, source)
    ingested = {system.name: system for system in old.systems}
    for name, system in prepared.systems.items():
        if system.traits.role == "control":
            continue
        if name not in ingested or not is_same_system(ingested[name], system):
            raise InputError(f"{refusal}: it has no system {name} with these options.")
        if not system.traits.reopenable:
            raise InputError(f"{refusal}: {name} cannot reopen a memory.")
        for repeat, selection in enumerate(prepared.selections):
            for ref in selection.questions:
                if (name, ref.case, repeat) not in kept:
                    raise InputError(f"{refusal}: it kept none of {ref.case} for {name}. Run it with --keep.")


def _asked_early(prepared: Prepared) -> str | None:
    """The id of a selected question that must not see the whole history."""
    if not prepared.benchmark.rules.asks_in_time:
        return None
    chosen = {ref.id: ref.case for selection in prepared.selections for ref in selection.questions}
    for case in map(prepared.dataset.case, dict.fromkeys(chosen.values())):
        history = MaskedHistory(case, in_time=True)
        for question in case.questions:
            if question.id in chosen and history.seen_by(question) < len(history):
                return question.id
    return None


def notes_on_kept_memories(db: Database, source: Run, prepared: Prepared) -> Iterator[str]:
    """Yield a note for each system whose memories were made with other code or another model."""
    ingestions = [run for run in runs.list_runs(db) if run.id == source.memories_of]
    origin = ingestions[0] if ingestions else source
    old = {system.name: system for system in origin.plan.systems}
    # A system's own model is by default the reader, which an eval-only run may change.
    reader = origin.spec.reader_model
    changed = reader != prepared.spec.redacted().reader_model
    used_reader = {name for (name,) in db.rows(_INGESTED_WITH, [origin.id, reader])} if changed else set()
    for new in prepared.plan.systems:
        was = old.get(new.name)
        if was is None or new.role == "control":
            continue
        if not was.has_code_of(new):
            yield f"The code of {new.name} has changed since run {origin.id} made its memories."
        if new.name in used_reader:
            yield f"The memories of {new.name} were made in run {origin.id} with {reader}, not this reader."
