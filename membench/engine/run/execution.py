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
from membench.engine.case.pipeline import CasePipeline
from membench.engine.case.quotes import QuoteIndex
from membench.engine.case.resources import RunAssignment, RunResources, scrubber_for
from membench.engine.run.cleanup import remove_memory
from membench.engine.run.judge_check import check_pass
from membench.engine.run.waves import task_waves
from membench.engine.scheduling.extra_workers import ExtraWorkers
from membench.engine.scheduling.scheduler import Pipeline, Scheduler
from membench.engine.scheduling.tasks import Loader, Task, unfinished_tasks, with_saved_work
from membench.errors import Halt, MembenchError, describe
from membench.jobs.context import JobContext, Work
from membench.models.cache.storage import SqliteCache
from membench.models.spending.budget import Budget
from membench.records import Case
from membench.settings import Settings
from membench.store import runs
from membench.store.database import Database
from membench.store.jobs import charged_usd
from membench.store.plan import SETTLED
from membench.store.progress import has_replies
from membench.store.races import stored_race
from membench.store.results import list_ingestions, list_passes
from membench.store.tables import Run
from membench.store.writer import Writer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Execution:
    """One start or resume of a run, or of a sweep's runs together. This process must own them."""

    db: Database
    settings: Settings
    runs: Sequence[Run]
    assignment: RunAssignment
    systems: Mapping[str, ResolvedSystem]  # Empty, like `dataset`, when only judging is left.
    dataset: Dataset | None
    workers: int
    judge_only: bool = False  # Errors stay as they are, for a resume.

    def run(self, job: JobContext) -> dict[str, Halt]:
        """Do the unfinished work, record how it ended, and return what halted each stopped system."""
        run_ids, spec = [run.id for run in self.runs], self.assignment.spec
        job.hide(scrubber_for(self.settings, spec, self.systems).secrets)
        with job.working(
            self.settings, run_ids, spec.gateway_config, sharing=self._sharing_the_cap()
        ) as work:
            log.info("Working on %s with %d workers", ", ".join(run_ids), self.workers)
            try:
                halts = self._work(job.stop, work.budget)
                if halts:
                    work.ending = "paused", _causes(halts)
                elif not job.stop.is_set():
                    self._remove_leftovers()
                    self._check_judge(job, work)
                    race = stored_race(self.db, run_ids[0])
                    work.ending = "finished", SETTLED if race and race.settled else None
            except Exception as error:
                log.warning("The run failed", exc_info=not isinstance(error, MembenchError))
                halts, work.ending = {}, ("failed", describe(error))
            finally:
                for system in self.systems.values():
                    system.close()
        return halts

    def spent_usd(self) -> float:
        """Return what already counts against the cap."""
        return charged_usd(self.db, sorted({*(run.id for run in self.runs), *self._sharing_the_cap()}))

    def _work(self, stop: threading.Event, ledger: Budget) -> dict[str, Halt]:
        served = tuple(model for run in self.runs for model in run.plan.served_models)
        assignment, spec = replace(self.assignment, served_models=served), self.assignment.spec
        with ExitStack() as stack:
            # First, since it commits what a killed process left in the journal.
            writer = stack.enter_context(closing(Writer(self.db, [run.id for run in self.runs])))
            tasks = task_waves(self.db, self.runs, stop, writer.flush, judge_only=self.judge_only)
            waves = map(self._by_system, tasks)
            cache = None
            if spec.cache and spec.repeats == 1:  # Repeats exist to show variance, which a cache would hide.
                replies = SqliteCache(self.settings.home / "cache.db", jobs=[run.id for run in self.runs])
                cache = stack.enter_context(closing(replies))
            quoted = self._quote_index().holds
            if spec.scheduler:
                from membench.engine.cluster.coordinator import run_on_cluster

                for system in self.systems.values():
                    if system.host:  # It only described the class. The workers start their own.
                        system.host.stop()
                return run_on_cluster(assignment, waves, self.workers, stop, writer, ledger, cache, quoted)
            resources = RunResources(
                assignment,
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
                pipelines: dict[str, list[Callable[[], Pipeline]]] = {
                    system: [partial(CasePipeline, resources, load) for load in loaders]
                    for system, loaders in wave.items()
                }
                if halts := Scheduler(pipelines, self.workers, stop, in_turn, extra).run():
                    break
            for run in self.runs:
                runs.add_warnings(self.db, run.id, resources.gateway.adaptations())
            return halts

    def _check_judge(self, job: JobContext, work: Work) -> None:
        """Check the judge last, so that the answers get the budget first."""
        spec, judge, number = self.assignment.spec, self.assignment.judge, self.assignment.pass_number
        if judge is None or number is None:
            return
        for run in self.runs:
            check = next(each.judge_check for each in list_passes(self.db, run.id) if each.number == number)
            if (not check or check["result"] == "not_verified") and has_replies(self.db, run.id, number):
                check_pass(job, work, self.settings, run, number, spec, judge)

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

    def _sharing_the_cap(self) -> list[str]:
        """Return the runs whose spending counts against the cap: all those of a sweep."""
        if self.judge_only or self.assignment.spec.eval_only:
            return [self.assignment.run_id]
        sweep = (run for run in runs.list_runs(self.db) if run.memories_of == self.runs[0].memories_of)
        return [self.assignment.run_id, *(run.id for run in sweep if not run.spec.eval_only)]

    def _quote_index(self) -> QuoteIndex:
        """Index every case of the run, finished or not, so that leaks between them are found."""
        run, dataset = self.runs[0], self.dataset
        asked = self.db.rows("SELECT DISTINCT case_id FROM question WHERE run_id = ?", [run.id])
        given = {case_id for (case_id,) in asked} | {
            memory.case_id for memory in list_ingestions(self.db, run)
        }
        return QuoteIndex([partial(dataset.case, case_id) for case_id in sorted(given)] if dataset else [])

    def _load(self, task: Task, *, refresh: bool = False) -> tuple[Task, Case | None]:
        if refresh:
            same = (each for each in unfinished_tasks(self.db, self.runs) if each.identity == task.identity)
            task = next(same, replace(task, items=[]))
        case = self.dataset.case(task.case_id) if self.dataset and task.needs_history else None
        return with_saved_work(self.db, task), case

    def _remove_leftovers(self) -> None:
        """Remove earlier attempts' memories, unless --keep or a resume still wants them."""
        run, spec = self.runs[0], self.assignment.spec
        left = [
            m for m in list_ingestions(self.db, run) if m.run_id == self.assignment.run_id and not m.removed
        ]
        if not left or not self.systems:
            return
        wanted = {
            task.kept.namespace
            for task in unfinished_tasks(self.db, self.runs)
            if task.kept and task.needs_memory
        }
        for memory in left:
            if not (memory.namespace in wanted or (spec.keep and memory.status == "ready")):
                try:
                    remove_memory(self.db, memory, self.systems[memory.system], spec, self.settings)
                except Exception as error:
                    log.warning("%s is left for `membench cleanup`: %s", memory.namespace, describe(error))


def _causes(halts: Mapping[str, Halt]) -> str:
    systems_by_cause = defaultdict(list)
    for system, halt in halts.items():
        systems_by_cause[str(halt)].append(system)
    causes = [f"{cause} (Stopped: {', '.join(systems)}.)" for cause, systems in systems_by_cause.items()]
    return " ".join(causes)
