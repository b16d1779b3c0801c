"""Reads a run's unfinished work from the store, grouped by system and case."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

from membench.adapters.protocol import SUBMITTED
from membench.records import Case, Question
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.progress import current_pass
from membench.store.results import as_question, list_ingestions, read_blob
from membench.store.tables import Memory, QuestionRow, Result, Run

_UNFINISHED = """
SELECT r.system, r.repeat, r.question_id, q.case_id,
       CASE WHEN r.status = 'done' THEN 'judge' WHEN r.context_key IS NULL THEN 'search' ELSE 'answer' END
FROM result r
JOIN question q ON q.run_id = r.run_id AND q.id = r.question_id
LEFT JOIN verdict v ON v.run_id = r.run_id AND v.pass_number = ?2 AND v.system = r.system
                   AND v.repeat = r.repeat AND v.question_id = r.question_id
WHERE r.run_id = ?1
  AND (r.status != 'done' OR (?2 IS NOT NULL AND coalesce(v.verdict, 'unjudged') = 'unjudged'))
ORDER BY r.repeat, q.position
"""


@dataclass(frozen=True)
class SavedStages:
    """What an earlier attempt stored, so that no finished stage is paid for again."""

    question: Question
    scores: dict[str, float]
    context: str
    answer: str


class Item(NamedTuple):
    """One unfinished question of a task."""

    key: ResultKey
    k: int
    context_tokens: int
    stage: Literal["search", "answer", "judge"]  # The first stage still to do.
    saved: SavedStages | None = None
    own_answer: bool = False  # The system answers itself, in this run rather than elsewhere.


@dataclass(frozen=True)
class KeptMemory:
    run_id: str
    namespace: str
    state: dict[str, Any]
    id_tag: str
    turns: int  # How much of the history it holds.


@dataclass(frozen=True)
class Task:
    """The unfinished questions of one system, one case and one repeat."""

    system: str
    case_id: str
    repeat: int
    items: list[Item]
    kept: KeptMemory | None  # An ingestion that can be reopened: finished, or submitted to a server.

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.system, self.case_id, self.repeat

    @property
    def needs_memory(self) -> bool:
        return any(item.stage == "search" for item in self.items)

    @property
    def needs_history(self) -> bool:
        return any(item.stage != "judge" for item in self.items)


class Loader(Protocol):
    def __call__(self, *, refresh: bool = False) -> tuple[Task, Case | None]:
        """Load a task with its saved work and its case. `refresh` drops work that was done since."""


def unfinished_tasks(db: Database, runs: Sequence[Run], *, judge_only: bool = False) -> list[Task]:
    """Group the pending questions, errors and unjudged answers of runs that share one ingestion."""
    grouped: dict[tuple[str, str, int], list[Item]] = defaultdict(list)
    for run in runs:
        run_id, spec = run.id, run.spec
        answering = {each.name for each in run.plan.systems if each.answers_itself and run.kind != "answers"}
        for system, repeat, question_id, case_id, stage in db.rows(
            _UNFINISHED, [run_id, current_pass(db, run_id)]
        ):
            if stage == "judge" or not judge_only:
                key = ResultKey(run_id, system, repeat, question_id)
                item = Item(key, spec.depth, spec.context_size, stage, own_answer=system in answering)
                grouped[system, case_id, repeat].append(item)
    kept = kept_memories(db, runs[0], submitted=True)
    return [Task(*group, items, kept.get(group)) for group, items in grouped.items()]


def kept_memories(
    db: Database, run: Run, *, submitted: bool = False
) -> dict[tuple[str, str, int], KeptMemory]:
    """Return the memories that can be reopened. `submitted` adds those that a server is ingesting."""

    def is_awaited(memory: Memory) -> bool:
        return memory.run_id == run.id and memory.status == "ingesting" and bool(memory.state.get(SUBMITTED))

    return {
        (memory.system, memory.case_id, memory.repeat): KeptMemory(
            memory.run_id, memory.namespace, memory.state, memory.id_tag, memory.turns
        )
        for memory in list_ingestions(db, run, borrowed=True)
        if not memory.removed and (memory.status == "ready" or (submitted and is_awaited(memory)))
    }


def with_saved_work(db: Database, task: Task) -> Task:
    """Add the stages that an earlier attempt stored. To save memory, do so only as a task starts."""
    items = [item if item.stage == "search" else item._replace(saved=_saved(db, item)) for item in task.items]
    return replace(task, items=items)


def _saved(db: Database, item: Item) -> SavedStages:
    key = item.key
    with db.read() as session:
        result = session.get_one(Result, key)
        question = session.get_one(QuestionRow, (key.run_id, key.question_id))
    context = read_blob(db, key.run_id, result.context_key) if item.stage == "answer" else ""
    return SavedStages(as_question(question), result.scores, context, result.answer or "")
