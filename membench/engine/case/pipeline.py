"""Runs one case: ingests it once, and retrieves, answers and judges each question when its time comes."""

from collections.abc import Callable
from functools import partial
from itertools import count

from membench.engine.case.case_memory import CaseMemory
from membench.engine.case.leaks import LeakDetector
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.question import QuestionRun
from membench.engine.case.reader_context import holdings_of
from membench.engine.case.resources import RunResources, report_error
from membench.engine.scheduling.scheduler import Step
from membench.engine.scheduling.tasks import Task
from membench.errors import Halt, StoreError
from membench.records import Case

Stage = tuple[int, list[QuestionRun]]  # A number of turns, and the questions that see just those.


class CasePipeline:
    """Runs one task for the scheduler. `load` gives the task, and its case if it needs one."""

    def __init__(self, resources: RunResources, load: Callable[[], tuple[Task, Case | None]]) -> None:
        self._resources = resources
        self._load = load
        self._memory: CaseMemory | None = None
        self._questions: list[QuestionRun] = []

    def open(self) -> list[Step]:
        resources = self._resources
        self._task, case = self._load()
        history = MaskedHistory(
            case or Case(self._task.case_id, [], []), in_time=resources.rules.asks_in_time
        )
        questions = {question.id: question for question in history.case.questions}
        leaks = LeakDetector(history, resources.quoted)
        self._questions = [
            QuestionRun(
                resources,
                item,
                item.saved.question if item.saved else questions[item.key.question_id],
                history,
                leaks,
            )
            for item in self._task.items
        ]
        steps: list[Step] = [question.run for question in self._questions if not question.needs_memory]
        if len(steps) == len(self._questions):
            return steps
        stages: dict[int, list[QuestionRun]] = {len(history): []}
        for item, question in zip(self._task.items, self._questions, strict=True):
            if question.needs_memory:
                question.store_excerpt()
                stages.setdefault(history.seen_by(questions[item.key.question_id]), []).append(question)
        self._memory = CaseMemory(resources, self._task, history)
        return steps + self._begin(self._memory, history, sorted(stages.items()))

    def _begin(self, memory: CaseMemory, history: MaskedHistory, stages: list[Stage]) -> list[Step]:
        """Ingest the first stage's turns and return its questions. The last to end starts the next stage."""
        (turns, asked), *later = stages
        try:
            listing = memory.prepare(turns)
        except (Halt, StoreError):
            raise
        except Exception as error:
            what = f"{self._task.system} could not ingest {self._task.case_id}"
            message = report_error(self._resources, error, what)
            memory.record_failure(message)
            for _, waiting in stages:
                for question in waiting:
                    question.fail("ingest", message)
            return []
        holdings = None if listing is None else holdings_of(listing, history)
        ended = count(1)

        def ask(question: QuestionRun) -> Step | list[Step] | None:
            judging = question.run(memory, holdings)
            if later and next(ended) == len(asked):
                return [*filter(None, [judging]), partial(self._begin, memory, history, later)]
            return judging

        return [partial(ask, question) for question in asked]

    def close(self, *, completed: bool) -> None:
        if self._memory is None:
            return
        resources, traits = self._resources, self._resources.systems[self._task.system].traits
        # A resume reuses a paid ingestion. A run that ends with errors still leaves nothing at a vendor.
        unsearched = any(question.needs_memory for question in self._questions)
        for_resume = traits.reopenable and unsearched and not (completed and traits.remote)
        self._memory.close(wanted_later=resources.spec.keep or for_resume)
