"""Hands out a run's unfinished tasks: all at once or, with `--until-settled`, one wave at a time."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence

from membench.engine.scheduling.tasks import Task, unfinished_tasks
from membench.outcomes.race import after_next_wave
from membench.outcomes.stored import read_recorded
from membench.store.database import Database
from membench.store.progress import current_pass
from membench.store.races import record_wave, stored_race
from membench.store.tables import Run

log = logging.getLogger(__name__)


def task_waves(
    db: Database, runs: Sequence[Run], stop: threading.Event, flush: Callable[[], None], *, judge_only: bool
) -> Iterator[list[Task]]:
    """Yield the tasks wave by wave. The caller finishes each wave before it asks for the next."""
    run = runs[0]
    race = stored_race(db, run.id)
    if race is None or judge_only:
        yield unfinished_tasks(db, runs, judge_only=judge_only)
        return
    tasks = unfinished_tasks(db, runs)
    while not race.ending:
        place = {case.id: at for at, case in enumerate(race.order[race.done : race.next_end])}
        wave = (task for task in tasks if task.case_id in place and task.system not in race.left)
        yield sorted(wave, key=lambda task: place[task.case_id])
        if stop.is_set():
            return
        flush()
        race = after_next_wave(read_recorded(db, run), race)
        record_wave(db, run.id, race)
        log.info("%d conversations are done. Surely behind: %s", race.done, ", ".join(race.left) or "none")
    if (current_pass(db, run.id) or 0) > race.judged:  # A later judging pass was stopped part-way.
        yield unfinished_tasks(db, runs, judge_only=True)
