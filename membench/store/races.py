"""Stores the decisions of an `--until-settled` run. A question that will not be asked has no result row."""

from itertools import product

from membench.command_line import command_for
from membench.store.database import Database
from membench.store.jobs import change_job
from membench.store.plan import Race
from membench.store.runs import touch
from membench.store.tables import Run

_QUESTIONS = "SELECT id, case_id FROM question WHERE run_id = ?"
_REMOVE = """
DELETE FROM result WHERE run_id = ? AND system = ? AND repeat = ? AND question_id = ? AND status = 'pending'
"""
_RESTORE = """
INSERT OR IGNORE INTO result (run_id, system, repeat, question_id, status, scores, outdated_served, leaks,
                              hits_cut, truncated)
SELECT run_id, ?, ?, id, 'pending', '{}', 0, 0, 0, 0 FROM question WHERE run_id = ?
"""


def stored_race(db: Database, run_id: str) -> Race | None:
    with db.read() as session:
        return session.get_one(Run, run_id).plan.race


def record_wave(db: Database, run_id: str, race: Race) -> None:
    """Store a wave's decisions and remove the rows that will not be asked, in one transaction."""
    questions = db.rows(_QUESTIONS, [run_id])
    place = {case.id: at for at, case in enumerate(race.order)}
    with db.write() as session:
        run = session.get_one(Run, run_id)
        for system, repeat in product(run.plan.systems, range(run.spec.repeats)):
            allowed = race.allowed(system.name)
            unasked = [
                (run_id, system.name, repeat, id_) for id_, case in questions if place[case] >= allowed
            ]
            if unasked:
                session.connection().exec_driver_sql(_REMOVE, unasked)
        touch(session, run_id, plan_json=run.plan_json | {"race": race.model_dump(mode="json")})


def extend_to_full_run(db: Database, run_id: str, race: Race) -> None:
    """Make every unasked question pending, and the run an ordinary one. The caller owns the run."""
    note = (
        f"This run began with --until-settled, which ended after {race.done:,} of {len(race.order):,} "
        "conversations. It was resumed to the full run, and its figures are those of a full run."
    )
    with db.write() as session:
        run = session.get_one(Run, run_id)
        spec = run.spec.changed(until_settled=False, margin=None)
        for system, repeat in product(run.plan.systems, range(spec.repeats)):
            session.connection().exec_driver_sql(_RESTORE, (system.name, repeat, run_id))
        changed = {"race": None, "command": command_for(spec), "warnings": [*run.plan.warnings, note]}
        change_job(session, run_id, state="queued", stop_reason=None)
        touch(
            session,
            run_id,
            spec_json=spec.model_dump(mode="json"),
            plan_json=run.plan_json | changed,
        )
