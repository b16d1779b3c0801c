"""Checks a judge and adds its pass. A pass in which a judge has replied is never erased."""

from collections.abc import Sequence

from sqlmodel import delete, func, select

from membench.errors import InputError
from membench.jobs.spending import require_prices
from membench.model_config import Spending
from membench.models.gateway import Gateway
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import Database
from membench.store.jobs import change_job
from membench.store.runs import touch
from membench.store.tables import JudgingPass, Run, Verdict

_COUNTS = """
SELECT total(answer IS NOT NULL), total(status IN ('pending', 'retrieved')) FROM result WHERE run_id = ?
"""
_ERRORS = "SELECT DISTINCT error FROM verdict WHERE run_id = ? AND pass_number = ? AND error IS NOT NULL"
_RESTORED = {"state", "stop_reason", "started_at", "finished_at", "cap_usd"}


def require_usable_judge(
    rules: Rules, judge: JudgeSpec, settings: Settings, spending: Spending, *, dry_run: bool = False
) -> None:
    """Raise `InputError` unless the judge's options apply, the budget can be kept and the key works.

    Nothing is spent, and a dry run needs no key.
    """
    judge_prompts(rules, judge)
    if rules.multiple_choice:
        return
    require_prices(spending, judge.models)
    with Gateway(settings) as gateway:
        for model in () if dry_run else judge.models:
            gateway.check(model, "judge")


def require_answers(db: Database, run: Run) -> None:
    answered, waiting = map(int, db.rows(_COUNTS, [run.id])[0])
    if waiting:
        raise InputError(
            f"Run {run.id} has {waiting:,} questions still to answer, and a pass covers the whole run. "
            f"Finish it first: membench resume {run.id}"
        )
    if not answered:
        raise InputError(f"Run {run.id} has no answers to judge. A run needs a working model to give some.")


def append_pass(db: Database, new: JudgingPass, verdicts: Sequence[Verdict] = ()) -> int:
    """Store a pass under the next number, and return that. The caller owns the run."""
    with db.write() as session:
        newest = session.exec(select(func.max(JudgingPass.number)).filter_by(run_id=new.run_id)).one()
        new.number = (newest or 0) + 1
        session.add(new)
        for verdict in verdicts:
            verdict.pass_number = new.number
        session.add_all(verdicts)
        touch(session, new.run_id)
    return new.number


def judge_errors(db: Database, run_id: str, number: int) -> list[str]:
    return [error for (error,) in db.rows(_ERRORS, [run_id, number])]


def withdraw_pass(db: Database, before: Run, number: int) -> None:
    """Remove a pass that got no reply, and restore the run to `before`. The caller owns the run."""
    with db.write() as session:
        session.connection().execute(delete(Verdict).filter_by(run_id=before.id, pass_number=number))
        session.connection().execute(delete(JudgingPass).filter_by(run_id=before.id, number=number))
        change_job(session, before.id, **before.job.model_dump(include=_RESTORED))
        touch(session, before.id, spec_json=before.spec_json, plan_json=before.plan_json)
