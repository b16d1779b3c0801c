"""Runs the job that asks a model for its opinions. Each is stored as it comes, so none is paid for twice."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from membench.engine.planning.costs import CostEstimate, Tally, cost_line
from membench.errors import CallFailed, InputError
from membench.explaining.prompts import REPLY_TOKENS
from membench.explaining.subjects import Subject, choose_subjects
from membench.jobs.context import JobContext, Work
from membench.jobs.spending import check_option_models, require_prices
from membench.jobs.supervisor import Launch
from membench.model_config import Spending, is_local_program, redact_model_options
from membench.models.gateway import Gateway
from membench.models.interface import Unreadable
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.redaction import mask_embedded
from membench.settings import Settings
from membench.store.database import open_database
from membench.store.jobs import ACTIVE, earlier_attempts
from membench.store.opinions import list_opinions, save_opinion
from membench.store.runs import get_run
from membench.store.tables import Opinion, Run

CARRY_ON = "Ask again with the same model to carry on: no stored opinion is paid for twice."
_IN_FLIGHT = 8
_USUAL_REPLY_TOKENS = 150


def start_explaining(
    run_id: str, model: str, limit: int, settings: Settings, spending: Spending, *, dry_run: bool = False
) -> Launch:
    """Start asking a model about a run, and store its opinions. A dry run gives a `CostEstimate`."""
    arguments = {"run_id": run_id, "model": model, "limit": limit, "spending": spending, "dry_run": dry_run}
    return Launch(f"{__name__}:explain", settings, spending.secrets_with(model), **arguments)


def default_model(run: Run, settings: Settings) -> str | None:
    """Return the user's usual judge, or else the run's, unless that is a local program."""
    judge = None if run.plan.imported else run.spec.judge
    return settings.judge_model or (
        judge.models[0] if judge and not is_local_program(judge.models[0]) else None
    )


def destination(model: str, settings: Settings) -> str:
    place = "that program" if is_local_program(model) else settings.endpoint("judge").base_url
    return mask_embedded(f"Questions, turns and memories of this run will be sent to {model} at {place}.")


def explain(
    job: JobContext,
    settings: Settings,
    run_id: str,
    model: str,
    limit: int,
    spending: Spending,
    dry_run: bool = False,
) -> CostEstimate | None:
    db = open_database(settings.database)
    run = get_run(db, run_id)
    if run.state in ACTIVE:
        raise InputError(f"Run {run.id} is still running. Wait for it, or cancel it first.")
    require_prices(spending, [model])
    check_option_models(spending.model_options, [model])
    subjects, left_out = choose_subjects(db, run, limit)
    asker = ascii([mask_embedded(model), redact_model_options(spending.model_options)])
    by_key = {hashlib.sha256(ascii([asker, *each]).encode()).hexdigest(): each for each in subjects}
    stored = {opinion.request_key for opinion in list_opinions(db, run.id)}
    waiting = {key: subject for key, subject in by_key.items() if key not in stored}

    _, spent_usd = earlier_attempts(db, "explanation", run.id)
    estimate = _estimate([*waiting.values()], len(subjects), left_out, model, spending, spent_usd)
    if dry_run:
        return estimate
    job.note(f"{estimate.work} {estimate.summary}")
    if waiting:
        with Gateway(settings) as gateway:
            gateway.check(model, "judge")
        job.note(destination(model, settings))
    job.warn(*estimate.warnings)
    config = spending.calling(None, spending.secrets_with(model))
    job.hide([*settings.secrets(), *config.secrets])
    with job.new(settings, "explanation", run.id, config, inputs=run.id) as work:
        _ask_all(job, work, run.id, model, waiting)
    return None


def _estimate(
    waiting: Sequence[Subject], chosen: int, left_out: int, model: str, spending: Spending, spent_usd: float
) -> CostEstimate:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for subject in waiting:
        tallies[subject.system].add(1, estimate_tokens(subject.inquiry.prompt), _USUAL_REPLY_TOKENS, 1)
    prices = Prices(spending.prices)
    lines = [cost_line(system, "judge", model, tally, prices) for system, tally in tallies.items()]
    failures = sum(subject.kind == "failure" for subject in waiting)
    work = f"Failures to look at: {failures:,}. Memories: {len(waiting) - failures:,}."
    work += f" Already done by this model: {chosen - len(waiting):,}." * (chosen > len(waiting))
    work += f" Left out by the limit: {left_out:,}." * bool(left_out)
    return CostEstimate.of_work(work, lines, spending, spent_usd)


def _ask_all(job: JobContext, work: Work, run_id: str, model: str, waiting: dict[str, Subject]) -> None:
    models = work.gateway().client("explanation", phase="judge")

    def ask(key: str) -> CallFailed | None:
        columns = waiting[key]._asdict()
        inquiry = columns.pop("inquiry")
        try:
            reply = models.chat(model, inquiry.prompt, parse=str, max_tokens=REPLY_TOKENS, role="judge").value
        except Unreadable:
            reply = ""
        except CallFailed as failure:
            return failure
        columns |= inquiry.read(job.scrub.content(reply))
        save_opinion(work.db, Opinion(run_id=run_id, model=mask_embedded(model), request_key=key, **columns))
        return None

    if failures := list(filter(None, job.map("Asking the model", ask, list(waiting), _IN_FLIGHT))):
        raise CallFailed(job.scrub(f"{len(failures):,} of {len(waiting):,} calls failed. {failures[-1]}"))
