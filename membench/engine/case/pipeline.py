"""Runs one case: ingests once, then retrieves, answers and judges each question."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from membench.engine.case.masking import MaskedHistory
from membench.engine.case.memory import LiveMemory, new_namespace, workspace_of
from membench.engine.case.question import QuestionRun, report_error
from membench.engine.case.reader_context import Holdings, holdings_of
from membench.engine.case.resources import RunResources
from membench.engine.scheduling.scheduler import Step
from membench.engine.scheduling.tasks import Task
from membench.errors import Halt, StoreError, describe
from membench.records import Case
from membench.store.changes import MemoryChange

log = logging.getLogger(__name__)


class CaseJob:
    """Runs one task for the scheduler. `load` gives the task, and its case if it needs one."""

    def __init__(self, resources: RunResources, load: Callable[[], tuple[Task, Case | None]]) -> None:
        self._resources = resources
        self._load = load
        self._memory: LiveMemory | None = None
        self._ready = False
        self._questions: list[QuestionRun] = []

    def open(self) -> list[Step]:
        resources = self._resources
        self._task, case = self._load()
        history = MaskedHistory(case or Case(self._task.case_id, [], []))
        questions = {question.id: question for question in history.case.questions}
        self._questions = [
            QuestionRun(
                resources,
                item,
                item.saved.question if item.saved else questions[item.key.question_id],
                history,
            )
            for item in self._task.items
        ]
        searching = [question for question in self._questions if question.needs_memory]
        if not searching:
            return [question.run for question in self._questions]
        for question in searching:
            question.store_excerpt()
        try:
            holdings = self._prepare_memory(history)
        except (Halt, StoreError):
            raise
        except Exception as error:
            message = report_error(
                resources, error, f"{self._task.system} could not ingest {self._task.case_id}"
            )
            if not self._borrowed:
                self._record({"status": "failed", "error": message})
            for question in searching:
                question.fail("ingest", message)
            return [question.run for question in self._questions if not question.needs_memory]
        return [partial(question.run, self._memory, holdings) for question in self._questions]

    def close(self, *, completed: bool) -> None:
        if self._memory is None:
            return
        resources, traits = self._resources, self._resources.systems[self._task.system].traits
        # A resume reuses a paid ingestion. A run that ends with errors still leaves nothing at a vendor.
        unsearched = any(question.needs_memory for question in self._questions)
        for_resume = traits.reopenable and unsearched and not (completed and traits.remote)
        keep = self._borrowed or (self._ready and (resources.spec.keep or for_resume))
        if self._ready and traits.reopenable and not keep:
            # Stored first, or a crash during removal would let a resume search what is left of it.
            self._record({"status": "discarded"}, durable=True)
        try:
            self._memory.close(remove=not keep)
        except StoreError:
            raise
        except Exception as error:
            message = report_error(
                resources, error, f"{self._task.system} could not close {self._task.case_id}"
            )
            self._memory.warn(
                f"A memory was not closed or removed; `membench cleanup` tries again. {message}"
            )

    @property
    def _borrowed(self) -> bool:
        """The memory is another run's, which an eval-only run must leave as it is."""
        return self._owner != self._resources.assignment.run_id

    def _prepare_memory(self, history: MaskedHistory) -> Holdings | None:
        resources, task = self._resources, self._task
        system = resources.systems[task.system]
        kept = task.kept if system.traits.reopenable else None
        if (
            kept
            and not system.traits.remote
            and not workspace_of(resources.settings.home, kept.namespace).is_dir()
        ):
            kept = None  # Its folder was deleted, or is on another machine of the cluster.
        self._owner = kept.run_id if kept else resources.assignment.run_id
        self._namespace = kept.namespace if kept else new_namespace()
        if not kept:
            row = {"system": task.system, "case_id": task.case_id, "repeat": task.repeat}
            size = {"turns": len(history), "history_tokens": history.tokens}
            outlives_a_crash = system.traits.remote or system.traits.runs_local_code
            self._record(row | size | {"remote": system.traits.remote}, outlives_a_crash)
        models = resources.models(resources.assignment.run_id, task.system, "ingest")
        self._memory = memory = LiveMemory(system, self._namespace, models, resources.settings, self._record)
        memory.open(kept.state if kept else None, acknowledged=task.case_id in resources.spec.acknowledge)
        if not kept:
            self._record({"status": "ready", "write_s": memory.load(history.masked())})
            log.info("%s ingested %s: %d turns", task.system, task.case_id, len(history))
        self._ready = True
        models.phase = "answer" if system.traits.answers_itself else "search"
        try:
            sources = memory.list_sources()
        except (Halt, StoreError):
            raise
        except Exception as error:
            memory.warn(f"Its memories could not be listed. {describe(error)}")
            return None
        return None if sources is None else holdings_of(sources, history)

    def _record(self, columns: dict[str, Any], durable: bool = False) -> None:
        if "warnings" in columns:
            columns = columns | {"warnings": [self._resources.scrub(text) for text in columns["warnings"]]}
        self._resources.sink.put(MemoryChange(self._owner, self._namespace, columns))
        if durable:
            self._resources.sink.flush()
