"""Adds a judging pass over every answer of a run, so that no verdict can be picked out for another try."""

from membench.benchmarks.registry import get_benchmark
from membench.engine.case.resources import RunAssignment
from membench.engine.judging.passes import (
    append_pass,
    judge_errors,
    require_answers,
    require_usable_judge,
    withdraw_pass,
)
from membench.engine.planning.costs import CostEstimate, estimate_judging
from membench.engine.planning.judge_check import check_lines
from membench.engine.planning.plan import choose_workers, judging_pass
from membench.engine.planning.remaining import stored_answers
from membench.engine.run.execution import Execution
from membench.engine.run.stored_spec import option_changes, require_option_secrets
from membench.errors import BudgetReached, InputError
from membench.jobs.context import JobContext
from membench.jobs.spending import check_option_models
from membench.jobs.supervisor import Launch
from membench.model_config import Spending, is_local_program
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import jobs, runs
from membench.store.database import Database, open_database
from membench.store.progress import has_replies
from membench.store.results import list_passes, stored_questions
from membench.store.tables import Run


def rejudge(
    run_id: str,
    judge: JudgeSpec,
    settings: Settings,
    spending: Spending | None = None,
    *,
    dry_run: bool = False,
) -> Launch:
    """Start a new judging pass. A budget becomes the cap on all the run's spending, earlier passes too.

    Prices and model options are added to the run's own. With `dry_run`, the result is a `CostEstimate`.
    """
    spending = spending or Spending()
    target = f"{__name__}:{'estimate_pass' if dry_run else '_job'}"
    return Launch(
        target, settings, spending.secrets_with(*judge.models), run_id=run_id, judge=judge, spending=spending
    )


def _job(job: JobContext, settings: Settings, run_id: str, judge: JudgeSpec, spending: Spending) -> None:
    if cause := judge_again(job, settings, run_id, judge, spending):
        raise InputError(f"The judge never replied, so no pass was added and the run is as it was. {cause}")


def estimate_pass(
    job: JobContext, settings: Settings, run_id: str, judge: JudgeSpec, spending: Spending
) -> CostEstimate:
    db = open_database(settings.database)
    run = runs.get_run(db, run_id)
    require_answers(db, run)
    spec = _with_spending(run.spec, judge, spending)
    require_usable_judge(
        get_benchmark(spec.benchmark).rules, judge, settings, spec.gateway_config, dry_run=True
    )
    return _estimate(db, run, spec, judge, settings)


def judge_again(
    job: JobContext, settings: Settings, run_id: str, judge: JudgeSpec, spending: Spending | None = None
) -> str | None:
    """Judge every stored answer in a new pass, which needs neither the data nor the systems.

    A judge that never replies, such as a mistyped one, leaves the run as it was. The cause is returned.
    """
    db = open_database(settings.database)
    run = runs.get_run(db, run_id)
    rules = get_benchmark(run.spec.benchmark).rules
    with jobs.own_job(db, run.id):
        require_answers(db, run)
        amended = _with_spending(run.spec, judge, spending or Spending())
        require_option_secrets(amended, judge.models)
        require_usable_judge(rules, judge, settings, amended.gateway_config)
        job.warn(*_estimate(db, run, amended, judge, settings).warnings)
        new = judging_pass(run.id, 0, judge, rules, settings)
        new.extra = run.state == "finished" and bool(list_passes(db, run.id))
        number = append_pass(db, new)
        runs.update_run(db, run.id, spec_json=amended.redacted().model_dump(mode="json"))
        runs.add_warnings(db, run.id, option_changes(run.spec, amended, judge.models, f"For pass {number}"))
        spec = amended.changed(judge_models=judge.models, scheduler=None)
        assignment = RunAssignment(run.id, spec, judge, number)
        workers = choose_workers(spec, {})
        halts = Execution(db, settings, [run], assignment, {}, None, workers, judge_only=True).run(job)
        on_purpose = job.stop.is_set() or any(isinstance(halt, BudgetReached) for halt in halts.values())
        if on_purpose or has_replies(db, run.id, number):
            return None
        causes = [*map(str, halts.values()), *judge_errors(db, run.id, number)]
        cause = (
            causes[0]
            if causes
            else list_passes(db, run.id)[-1].stop_reason or runs.get_run(db, run.id).stop_reason
        )
        withdraw_pass(db, run, number)
        return cause or "It gave no reason."


def _with_spending(spec: RunSpec, judge: JudgeSpec, spending: Spending) -> RunSpec:
    """Add a budget, prices and options to a spec. New options are stored for the judge's models alone."""
    check_option_models(spending.model_options, [*judge.models, *spec.model_options])
    stored, options = spec.gateway_config, {}
    for model in (each for each in judge.models if not is_local_program(each)):
        old = stored.options_for(model).items()
        if new := dict(item for item in spending.options_for(model).items() if item not in old):
            options[model] = new
    return spec.amended(**spending.given() | {"model_options": options})


def _estimate(db: Database, run: Run, spec: RunSpec, judge: JudgeSpec, settings: Settings) -> CostEstimate:
    rules, spent_usd = get_benchmark(spec.benchmark).rules, jobs.charged_usd(db, [run.id])
    check = check_lines(spec, judge, stored_questions(db, run.id), settings)
    return estimate_judging(rules, judge, stored_answers(db, [run]), spec.gateway_config, spent_usd, check)
