"""Adds a judging pass over every answer of a run, so that no verdict can be picked out for another try."""

from membench.benchmarks.registry import get_benchmark
from membench.engine.case.resources import RunAssignment
from membench.engine.judging.passes import (
    append_pass,
    check_judge,
    has_replies,
    judge_errors,
    judge_secrets,
    require_answers,
    withdraw_pass,
)
from membench.engine.planning.plan import budget_warnings, choose_workers, judging_pass
from membench.engine.process.channel import SupervisorChannel
from membench.engine.process.supervisor import Launch
from membench.engine.run.execution import Execution
from membench.errors import BudgetReached, InputError
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store import runs
from membench.store.database import open_database


def rejudge(run_id: str, judge: JudgeSpec, settings: Settings, *, budget: float | None = None) -> Launch:
    """`budget` replaces the run's cap on all that it spends, earlier passes included."""
    job = f"{__name__}:_job"
    return Launch(job, settings, judge_secrets(judge), run_id=run_id, judge=judge, budget=budget)


def _job(
    channel: SupervisorChannel, settings: Settings, run_id: str, judge: JudgeSpec, budget: float | None
) -> None:
    if cause := judge_again(channel, settings, run_id, judge, budget):
        raise InputError(f"The judge never replied, so no pass was added and the run is as it was. {cause}")


def judge_again(
    channel: SupervisorChannel, settings: Settings, run_id: str, judge: JudgeSpec, budget: float | None = None
) -> str | None:
    """Needs neither the data nor the systems, and leaves errors for `resume`.

    A judge that never replies, such as a mistyped one, leaves the run as it was. The cause is returned.
    """
    db = open_database(settings.database)
    run = runs.get_run(db, run_id)
    rules = get_benchmark(run.spec.benchmark).rules
    with runs.own_run(db, run.id):
        require_answers(db, run)
        check_judge(rules, judge, settings)
        capped = run.spec if budget is None else run.spec.changed(budget=budget)
        number = append_pass(db, judging_pass(run.id, 0, judge, rules, settings))
        runs.update_run(db, run.id, spec_json=capped.model_dump(mode="json"))
        spec = capped.changed(judge_models=judge.models, scheduler=None)
        runs.add_warnings(db, run.id, budget_warnings(spec, {}))
        assignment = RunAssignment(run.id, spec, judge, number)
        workers = choose_workers(spec, {})
        halts = Execution(db, settings, [run], assignment, {}, None, workers, judge_only=True).run(channel)
        on_purpose = channel.stop.is_set() or any(isinstance(halt, BudgetReached) for halt in halts.values())
        if on_purpose or has_replies(db, run.id, number):
            return None
        causes = [*map(str, halts.values()), *judge_errors(db, run.id, number)]
        cause = causes[0] if causes else runs.get_run(db, run.id).stop_reason
        withdraw_pass(db, run, number)
        return cause or "It gave no reason."
