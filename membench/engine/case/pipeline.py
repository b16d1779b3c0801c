"""Runs one case: ingests once, then retrieves, answers and judges each question."""

from collections.abc import Callable
from functools import partial

from membench.engine.case.case_memory import CaseMemory
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.question import QuestionRun
from membench.engine.case.reader_context import holdings_of
from membench.engine.case.resources import RunResources, report_error
from membench.engine.scheduling.scheduler import Step
from membench.engine.scheduling.tasks import Task
from membench.errors import Halt, StoreError
from membench.records import Case


class CaseJob:
    """Runs one task for the scheduler. `load` gives the task, and its case if it needs one."""

    def __init__(self, resources: RunResources, load: Callable[[], tuple[Task, Case | None]]) -> None:
        self._resources = resources
        self._load = load
        self._memory: CaseMemory | None = None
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
        self._memory = CaseMemory(resources, self._task, history)
        try:
            sources = self._memory.prepare()
        except (Halt, StoreError):
            raise
        except Exception as error:
            message = report_error(
                resources, error, f"{self._task.system} could not ingest {self._task.case_id}"
            )
            self._memory.record_failure(message)
            for question in searching:
                question.fail("ingest", message)
            return [question.run for question in self._questions if not question.needs_memory]
        holdings = None if sources is None else holdings_of(sources, history)
        return [partial(question.run, self._memory, holdings) for question in self._questions]

    def close(self, *, completed: bool) -> None:
        if self._memory is None:
            return
        resources, traits = self._resources, self._resources.systems[self._task.system].traits
        # A resume reuses a paid ingestion. A run that ends with errors still leaves nothing at a vendor.
        unsearched = any(question.needs_memory for question in self._questions)
        for_resume = traits.reopenable and unsearched and not (completed and traits.remote)
        self._memory.close(wanted_later=resources.spec.keep or for_resume)
