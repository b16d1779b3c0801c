"""Checks a pass's judge on plain probes made from the run's own golds. The run pays, and no system does."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from membench.benchmarks.registry import get_benchmark
from membench.engine.planning.judge_check import IN_ESTIMATES, check_key
from membench.errors import Halt, InputError, describe
from membench.jobs.context import JobContext, Work
from membench.scoring.interface import Judgment
from membench.scoring.judge import judge_answer
from membench.scoring.judge_probes import Probe, plain_probes
from membench.scoring.report_card import mark_check
from membench.settings import Settings
from membench.spec import (
    JudgeSpec,
    RunSpec,
)
from membench.store import runs
from membench.store.report_cards import remembered_check, save_check
from membench.store.results import stored_questions
from membench.store.tables import Run

_IN_FLIGHT = 8


def check_pass(
    job: JobContext,
    work: Work,
    settings: Settings,
    run: Run,
    number: int,
    spec: RunSpec,
    judge: JudgeSpec,
    *,
    afresh: bool = False,
) -> None:
    """Check a pass's judge and store the result. If calls fail, the result is "not verified"."""
    rules = get_benchmark(spec.benchmark).rules
    key = check_key(rules, judge, spec.gateway_config, settings)
    probes = plain_probes(rules, judge, stored_questions(work.db, run.id))
    check: dict[str, Any]
    if not probes:
        summary = "No question of this run is marked by a model, so there is no judge to check."
        save_check(work.db, run.id, number, None, {"result": "not_needed", "summary": summary})
        return
    if not afresh and (earlier := remembered_check(settings.database, key)):
        check = earlier | {"cost_usd": 0.0}
    else:
        paid, served = len(work.usage), runs.get_run(work.db, run.id).plan.served_models
        gateway = work.gateway()
        gateway.expect(served)
        models = gateway.client(IN_ESTIMATES, phase="judge")

        halts: list[Exception] = []

        def ask(probe: Probe) -> tuple[Probe, Judgment]:
            try:
                if halts:
                    raise Halt(describe(halts[0]))
                judgment = judge_answer(rules, judge, models, probe.question, probe.prediction, salt="")
            except (Halt, InputError) as error:
                halts.append(error)
                judgment = Judgment("unjudged", None, [], describe(error))
            return probe, replace(judgment, error=judgment.error and job.scrub(judgment.error))

        with ThreadPoolExecutor(spec.workers or _IN_FLIGHT) as pool:
            result, summary = mark_check(list(pool.map(ask, probes)))
        check = {"result": result, "summary": summary, "probes": len(probes), "cost_usd": work.cost_usd(paid)}
    save_check(work.db, run.id, number, key, check)
