"""Runs a run's unfinished tasks, here or on a cluster, and records how it ended."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from membench.adapters.registry import ResolvedSystem
from membench.benchmarks.protocol import Dataset
from membench.engine.case.pipeline import CaseJob
from membench.engine.case.quotes import QuoteIndex
from membench.engine.case.resources import RunAssignment, RunResources, scrubber_for
from membench.engine.process.channel import SupervisorChannel
from membench.engine.run.cleanup import remove_memory
from membench.engine.run.waves import task_waves
from membench.engine.scheduling.extra_workers import ExtraWorkers
from membench.engine.scheduling.scheduler import Job, Scheduler
from membench.engine.scheduling.tasks import Loader, Task, unfinished_tasks, with_saved_work
from membench.errors import Halt, MembenchError, describe
from membench.models.cache.storage import SqliteCache
from membench.models.spending.budget import Budget, durable_budget
from membench.records import Case, RunState
from membench.settings import Settings
from membench.store import runs
from membench.store.database import Database
from membench.store.plan import SETTLED
from membench.store.races import stored_race
from membench.store.results import list_memories
from membench.store.spending import book_unsettled, charged_usd, ledger_path
from membench.store.tables import Run
from membench.store.writer import Writer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Execution:
    """One start or resume. Its process owns the runs, which are several in a sweep."""

    db: Database
    settings: Settings
    runs: Sequence[Run]
    assignment: RunAssignment
    systems: Mapping[str, ResolvedSystem]  # Empty, like `dataset`, when only judging is left.
    dataset: Dataset | None
    workers: int
    judge_only: bool = False  # Errors stay as they are, for a resume.

    def run(self, channel: SupervisorChannel) -> dict[str, Halt]:
        """Returns what stopped each system that was stopped."""
        run_ids = [run.id for run in self.runs]
        for run_id in run_ids:
            runs.mark_running(self.db, run_id)
        scrub = scrubber_for(self.settings, self.assignment.spec, self.systems)
        channel.send("secrets", scrub.secrets)
        channel.started(run_ids)
        log.info("Working on %s with %d workers", ", ".join(run_ids), self.workers)
        state: RunState
        halts: dict[str, Halt] = {}
        try:
            halts = self._work(channel.stop)
            state, reason = _ending(halts, channel)
            if state == "finished":
                self._remove_leftovers()
                race = stored_race(self.db, run_ids[0])
                reason = SETTLED if race and race.settled else None
        except Exception as error:
            log.warning("The run failed", exc_info=not isinstance(error, MembenchError))
            state, reason = "failed", describe(error)
        finally:
            for system in self.systems.values():
                system.close()
        log.info("The run is %s. %s", state, reason or "")
        book_unsettled(self.db, run_ids[0])
        for run_id in run_ids:
            runs.mark_stopped(self.db, run_id, state, reason and scrub(reason))
        return halts

    def _work(self, stop: threading.Event) -> dict[str, Halt]:
        spec = self.assignment.spec
        with ExitStack() as stack:
            # First, since it commits what a killed process left in the journal.
            writer = stack.enter_context(closing(Writer(self.db, [run.id for run in self.runs])))
            tasks = task_waves(self.db, self.runs, stop, writer.flush, judge_only=self.judge_only)
            waves = map(self._by_system, tasks)
            ledger = self._open_budget(stack)
            cache = None
            if spec.cache and spec.repeats == 1:  # Repeats exist to show variance, which a cache would hide.
                cache = stack.enter_context(closing(SqliteCache(self.settings.home / "cache.db")))
            quoted = self._quote_index().holds
            if spec.scheduler:
                from membench.engine.cluster.coordinator import run_on_cluster

                for system in self.systems.values():
                    if system.host:  # It only described the class. The workers start their own.
                        system.host.stop()
                return run_on_cluster(
                    self.assignment, waves, self.workers, stop, writer, ledger, cache, quoted
                )
            resources = RunResources(
                self.assignment,
                self.systems,
                self.settings,
                sink=writer,
                stop=stop,
                ledger=ledger,
                cache=cache,
                quoted=quoted,
            )
            stack.enter_context(resources.gateway)
            extra = self._extra_workers(resources)
            in_turn = [name for name, system in self.systems.items() if system.traits.plain_computation]
            halts: dict[str, Halt] = {}
            for wave in waves:
                jobs: dict[str, list[Callable[[], Job]]] = {
                    system: [partial(CaseJob, resources, load) for load in loaders]
                    for system, loaders in wave.items()
                }
                if halts := Scheduler(jobs, self.workers, stop, in_turn, extra).run():
                    break
            for run in self.runs:
                runs.add_warnings(self.db, run.id, resources.gateway.adaptations())
            return halts

    def _by_system(self, tasks: list[Task]) -> dict[str, list[Loader]]:
        loaders: dict[str, list[Loader]] = defaultdict(list)
        for task in tasks:
            loaders[task.system].append(partial(self._load, task))
        return loaders

    def _extra_workers(self, resources: RunResources) -> Callable[[], int]:
        if self.assignment.spec.workers or not self.assignment.judge:
            return lambda: 0
        timed_here = any(not (each.host or each.traits.plain_computation) for each in self.systems.values())
        return ExtraWorkers(resources.gateway.can_serve, spare_cpu=timed_here)

    def _open_budget(self, stack: ExitStack) -> Budget | None:
        """The cap covers every earlier attempt, and the finished runs of a sweep too."""
        spec, first = self.assignment.spec, self.runs[0]
        covered = {self.assignment.run_id, *(run.id for run in self.runs)}
        for run_id in covered:
            book_unsettled(self.db, run_id)
        if spec.budget is None:
            return None
        if not (self.judge_only or spec.eval_only):
            sharing = (run for run in runs.list_runs(self.db) if run.memories_of == first.memories_of)
            covered.update(run.id for run in sharing if not run.spec.eval_only)
        accounts = sorted(covered)
        path, charged = ledger_path(self.db, first.id), charged_usd(self.db, accounts)
        return stack.enter_context(durable_budget(path, spec.budget, charged, accounts))

    def _quote_index(self) -> QuoteIndex:
        """Over every case that the systems were or will be given, finished or not."""
        run, dataset = self.runs[0], self.dataset
        asked = self.db.rows("SELECT DISTINCT case_id FROM question WHERE run_id = ?", [run.id])
        given = {case_id for (case_id,) in asked} | {memory.case_id for memory in list_memories(self.db, run)}
        return QuoteIndex([partial(dataset.case, case_id) for case_id in sorted(given)] if dataset else [])

    def _load(self, task: Task, *, refresh: bool = False) -> tuple[Task, Case | None]:
        if refresh:
            same = (each for each in unfinished_tasks(self.db, self.runs) if each.identity == task.identity)
            task = next(same, replace(task, items=[]))
        case = self.dataset.case(task.case_id) if self.dataset and task.needs_history else None
        return with_saved_work(self.db, task), case

    def _remove_leftovers(self) -> None:
        """What earlier attempts left behind, unless the user or a resume still wants it."""
        run, spec = self.runs[0], self.assignment.spec
        left = [
            m for m in list_memories(self.db, run) if m.run_id == self.assignment.run_id and not m.removed
        ]
        if not left or not self.systems:
            return
        wanted = {
            task.kept.namespace
            for task in unfinished_tasks(self.db, self.runs)
            if task.kept and task.needs_memory
        }
        for memory in left:
            if not (memory.status == "ready" and (spec.keep or memory.namespace in wanted)):
                try:
                    remove_memory(self.db, memory, self.systems[memory.system], spec, self.settings)
                except Exception as error:
                    log.warning("%s is left for `membench cleanup`: %s", memory.namespace, describe(error))


def _ending(halts: Mapping[str, Halt], channel: SupervisorChannel) -> tuple[RunState, str | None]:
    if channel.stop.is_set():
        return (
            ("interrupted", "The process that started it ended.")
            if channel.orphaned
            else ("cancelled", "Cancelled.")
        )
    systems_by_cause = defaultdict(list)
    for system, halt in halts.items():
        systems_by_cause[str(halt)].append(system)
    causes = [f"{cause} (Stopped: {', '.join(systems)}.)" for cause, systems in systems_by_cause.items()]
    return ("paused", " ".join(causes)) if causes else ("finished", None)
