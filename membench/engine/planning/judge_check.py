"""Works out whether a judge's check is remembered, and what it would cost if not."""

from collections.abc import Iterable, Sequence

from membench.benchmarks.registry import get_benchmark
from membench.engine.planning.costs import CostLine, judging_lines
from membench.engine.planning.plan import endpoint_of
from membench.model_config import Spending, format_model_options, redact_model_options
from membench.records import Question
from membench.scoring.judge import judge_prompts
from membench.scoring.judge_probes import Probe, plain_probes
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec, RunSpec
from membench.store import jobs
from membench.store.report_cards import remembered_check

IN_ESTIMATES = "judge check"  # In place of a system's name.


def check_key(rules: Rules, judge: JudgeSpec, spending: Spending, settings: Settings) -> str:
    """Hash all that could change a verdict: the judge, its prompts, its endpoints and its options."""
    options = redact_model_options({model: spending.options_for(model) for model in judge.models})
    endpoints = [endpoint_of(model, "judge", settings) for model in judge.models]
    parts = [judge.redacted(), judge_prompts(rules, judge), endpoints, sorted(format_model_options(options))]
    return jobs.resume_key("report card", repr(parts))


def check_lines(
    spec: RunSpec, judge: JudgeSpec | None, questions: Iterable[Question], settings: Settings
) -> list[CostLine]:
    """Estimate the cost of checking this judge, which is nothing if an earlier check is remembered."""
    rules = get_benchmark(spec.benchmark).rules
    if judge is None or remembered_check(
        settings.database, check_key(rules, judge, spec.gateway_config, settings)
    ):
        return []
    return probe_lines(rules, judge, plain_probes(rules, judge, questions), spec.gateway_config)


def probe_lines(
    rules: Rules, judge: JudgeSpec, probes: Sequence[Probe], spending: Spending
) -> list[CostLine]:
    answers = [(probe.question, probe.prediction) for probe in probes]
    return judging_lines(rules, judge, {IN_ESTIMATES: answers}, spending)
