"""Checks, on request, the judge behind the figures of a stored run."""

from typing import NamedTuple

from membench.benchmarks.registry import get_benchmark
from membench.engine.judging.passes import require_usable_judge
from membench.engine.planning.costs import CostEstimate
from membench.engine.planning.judge_check import check_key, probe_lines
from membench.engine.planning.plan import endpoint_of
from membench.engine.run.judge_check import check_pass
from membench.engine.run.stored_spec import require_option_secrets
from membench.errors import InputError
from membench.jobs.context import JobContext
from membench.jobs.spending import check_option_models
from membench.jobs.supervisor import Launch
from membench.model_config import Spending
from membench.outcomes.rows import load_rows
from membench.redaction import REDACTED
from membench.scoring.judge import judge_prompts
from membench.scoring.judge_probes import plain_probes
from membench.settings import Settings
from membench.store import jobs, runs
from membench.store.database import open_database
from membench.store.report_cards import remembered_check
from membench.store.results import list_passes, stored_questions


class Checked(NamedTuple):
    result: str
    summary: str


def start_check(run_id: str, settings: Settings, spending: Spending, *, dry_run: bool = False) -> Launch:
    """Check the judge behind a stored run's figures. The result is `Checked`, or a `CostEstimate`."""
    secrets = spending.secrets_with()
    return Launch(
        f"{__name__}:check_stored", settings, secrets, run_id=run_id, spending=spending, dry_run=dry_run
    )


def check_stored(
    job: JobContext, settings: Settings, run_id: str, spending: Spending, dry_run: bool = False
) -> Checked | CostEstimate:
    """Check a run's judge in a job with its own budget, so that the run's state stays as it is."""
    db = open_database(settings.database)
    run = runs.get_run(db, run_id)
    rules = get_benchmark(run.spec.benchmark).rules
    with jobs.own_job(db, run.id):
        number = load_rows(db, run).pass_number
        judging = next((each for each in list_passes(db, run.id) if each.number == number), None)
        if judging is None or judging.source != "judge":
            raise InputError(
                f"No judge model decides the figures of run {run.id}, so there is none to check."
            )
        if run.has_imported_pass(number):
            raise InputError(
                "That judge came in a bundle, and membench calls no model that a bundle names. "
                f"Add a pass with your own judge, which is checked as it is made: membench rejudge {run.id}"
            )
        judge, spec = judging.judge, run.spec.amended(**spending.model_dump())
        config = spec.gateway_config
        check_option_models(spending.model_options, [*judge.models, *run.spec.model_options])
        if judge_prompts(rules, judge) != judging.prompts or any(REDACTED in each for each in judge.models):
            raise InputError(
                "That judge cannot be asked as it was: its prompts have changed, or a secret in its command "
                f"was not stored. Add a pass, which is checked as it is made: membench rejudge {run.id}"
            )
        key = check_key(rules, judge, config, settings)
        if key != check_key(rules, judge, run.spec.gateway_config, settings):
            raise InputError("The check uses the model options that the run was judged with. Give no others.")
        require_usable_judge(rules, judge, settings, config, dry_run=dry_run)
        afresh = judging.judge_check is not None
        if dry_run:
            known = not afresh and remembered_check(settings.database, key)
            probes = [] if known else plain_probes(rules, judge, stored_questions(db, run.id))
            lines = probe_lines(rules, judge, probes, config)
            return CostEstimate.of_work(f"Probes to judge: {len(probes)}.", lines, config, 0.0)
        require_option_secrets(spec, judge.models)
        endpoint = endpoint_of(judge.models[0], "judge", settings)
        with job.new(settings, "report card", f"{' + '.join(judge.models)} on run {run.id}", config) as work:
            if endpoint and judging.endpoint and endpoint != judging.endpoint:
                note = f"The judge of pass {number} was checked at another endpoint, {endpoint}."
                runs.add_warnings(db, run.id, [note])
            check_pass(job, work, settings, run, judging.number, spec, judge, afresh=afresh)
        check = next(each.judge_check for each in list_passes(db, run.id) if each.number == number)
    assert check
    return Checked(check["result"], check["summary"])
