"""Checks a judge and adds its pass. Passes are only appended, and each covers every answer of its run."""

from collections.abc import Sequence

from sqlmodel import func, select

from membench.errors import InputError
from membench.models.gateway import Gateway
from membench.redaction import embedded_secrets
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import Database
from membench.store.runs import touch
from membench.store.tables import JudgingPass, Run, Verdict

_COUNTS = """
SELECT total(answer IS NOT NULL), total(status IN ('pending', 'retrieved')) FROM result WHERE run_id = ?
"""


def check_judge(rules: Rules, judge: JudgeSpec, settings: Settings) -> None:
    """Raise `InputError` unless the judge's options apply and its key works. Nothing is spent."""
    judge_prompts(rules, judge)
    with Gateway(settings) as gateway:
        for model in judge.models:
            gateway.check(model, "judge")


def judge_secrets(judge: JudgeSpec) -> list[str]:
    """A judge that is a command may have a key among its arguments."""
    return [secret for model in judge.models for secret in embedded_secrets(model)]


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
