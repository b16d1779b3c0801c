"""Sets an unwanted judging pass aside. The scorecard says for good that it was made, and what it scored."""

import numpy as np

from membench.errors import InputError
from membench.outcomes.columns import Recorded
from membench.outcomes.rows import is_whole, settle
from membench.outcomes.stored import read_recorded
from membench.store import jobs, runs
from membench.store.database import Database
from membench.store.plan import DISCARDED, SETTLED
from membench.store.progress import run_progress
from membench.store.results import list_passes
from membench.store.tables import JudgingPass


def discard_pass(db: Database, reference: str, number: int) -> str:
    """Set a pass aside, and return the scorecard's note on it. Its verdicts stay, but do not count."""
    run_id = runs.get_run(db, reference).id
    with jobs.own_job(db, run_id):
        run = runs.get_run(db, run_id)
        judges = {each.number: each for each in list_passes(db, run_id)}
        if number not in judges:
            raise InputError(f"Run {run_id} has no pass {number} to discard.")
        if number == min(judges):
            raise InputError("A run's first pass cannot be discarded. Add another, which then takes over.")
        note = _note(read_recorded(db, run), judges[number])
        runs.add_warnings(db, run_id, [note])  # First, so that no kill can leave the discarding undisclosed.
        with db.write() as session:
            session.get_one(JudgingPass, (run_id, number)).discarded = note
            runs.touch(session, run_id)
        race, left = run.plan.race, any(each.settled < each.selected for each in run_progress(db, run))
        if run.state != "finished" and not left:  # Only this pass had left it unfinished.
            jobs.mark_stopped(db, run_id, "finished", SETTLED if race and race.settled else None)
    return note


def _note(recorded: Recorded, judging: JudgingPass) -> str:
    number, judge = judging.number, " + ".join(judging.judge.models)
    rows = settle(recorded, number)
    scores = []
    for system, own in zip(recorded.systems, rows.of_system, strict=True):
        values = rows.metrics[rows.headline][own]
        if not np.isnan(values).all():
            scores.append(f"{system.name} {np.nanmean(values):.1%}")
    part = "" if is_whole(recorded, number) else " before it was complete"
    return f"Judging pass {number}, by {judge}, {DISCARDED}{part}. Its scores: {', '.join(scores) or 'none'}."
