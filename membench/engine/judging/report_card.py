"""Tests a judge on answers known to be right or wrong, generated from golds or read from a probe file."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from membench.benchmarks.protocol import Benchmark, DataRequest
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.registry import get_benchmark, open_request
from membench.benchmarks.sampling import stratified
from membench.engine.judging.import_verdicts import read_boolean
from membench.engine.judging.passes import require_usable_judge
from membench.engine.planning.costs import CostEstimate, estimate_judging
from membench.engine.planning.plan import endpoint_of
from membench.errors import Halt, InputError
from membench.jobs.context import JobContext, Work
from membench.jobs.spending import check_option_models
from membench.jobs.supervisor import Launch
from membench.model_config import Spending, format_model_options, redact_model_options
from membench.records import Question
from membench.scoring.interface import Judgment
from membench.scoring.judge import judge_answer, judge_prompts
from membench.scoring.judge_probes import Probe, can_probe, generate_probes
from membench.scoring.report_card import ReportCard, mark
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import open_database
from membench.store.jobs import earlier_attempts, get_job
from membench.store.report_cards import save_card

CARRY_ON = "Test it again in the same way to carry on: no saved verdict is paid for twice."
_IN_FLIGHT = 16
_FEWEST_GOLDS = 500  # Enough to lend wrong answers, without reading every case of a large benchmark.
# The LoCoMo audit's files of planted answers and of real ones have the same shape. Only the name differs.
_AUDIT_ROWS = "detailed_results"
_AUDIT_MARK = "wrong"


@dataclass(frozen=True)
class ProbeChoice:
    """Probes are made from `limit` of a benchmark's golds, or drawn from the file `probes`."""

    benchmark: str = "demo"
    data: str | None = None
    variant: str | None = None
    probes: Path | None = None
    limit: int = 50
    seed: int = 0


def start_report_card(
    judge: JudgeSpec, settings: Settings, choice: ProbeChoice, spending: Spending, *, dry_run: bool = False
) -> Launch:
    """Start testing a judge. The result is its stored `ReportCard`, or a dry run's `CostEstimate`."""
    arguments = {"judge": judge, "choice": choice, "spending": spending, "dry_run": dry_run}
    return Launch(f"{__name__}:run_report_card", settings, spending.secrets_with(*judge.models), **arguments)


def run_report_card(
    job: JobContext,
    settings: Settings,
    judge: JudgeSpec,
    choice: ProbeChoice,
    spending: Spending,
    dry_run: bool = False,
) -> ReportCard | CostEstimate:
    """Test a judge on probes. A stopped test goes on if its judge, options and probes are the same."""
    if choice.limit < 1:
        raise InputError(f"The limit must be at least 1 (got {choice.limit}).")
    benchmark = get_benchmark(choice.benchmark)
    rules = Rules() if choice.probes else benchmark.rules
    check_option_models(spending.model_options, judge.models)
    require_usable_judge(rules, judge, settings, spending, dry_run=dry_run)
    if choice.probes:
        probes, source = load_probes(choice.probes, choice.limit, choice.seed)
    else:
        request = DataRequest(settings.home, choice.data, choice.variant, {}, job.progress)
        probes, source = _generate(benchmark, request, choice.limit, choice.seed)
    options = sorted(format_model_options(redact_model_options(spending.model_options)))
    endpoints = [endpoint_of(model, "judge", settings) for model in judge.models]
    texts = [(probe.question.text, probe.question.gold, probe.prediction) for probe in probes]
    inputs = repr([judge.redacted(), judge_prompts(rules, judge), endpoints, options, texts])

    done, spent_usd = earlier_attempts(open_database(settings.database), "report card", inputs)
    left = {"probes": [(probe.question, probe.prediction) for probe in probes[done:]]}
    estimate = estimate_judging(rules, judge, left, spending, spent_usd)
    if dry_run:
        return estimate
    job.note(estimate.summary)
    job.warn(*estimate.warnings)

    name = choice.probes.name if choice.probes else benchmark.name
    title = f"{' + '.join(judge.redacted().models)} on {name}"
    config = spending.calling(None, spending.secrets_with(*judge.models))
    job.hide([*settings.secrets(), *config.secrets])
    files = [Path(each).expanduser() for each in (choice.data, choice.probes) if each]
    with job.new(settings, "report card", title, config, inputs=inputs, files=files) as work:
        before = get_job(work.db, work.id)
        card = mark(_judge_all(job, work, rules, judge, probes), source=source, seed=choice.seed)
        # Saved verdicts cost nothing now, but the card states all that the test took.
        unpriced = before.unpriced_calls or card.cost_usd is None
        card.cost_usd = None if unpriced else before.spent_usd + sum(u.cost_usd or 0.0 for u in work.usage)
        if options:
            card.summary += f" It was tested with the model options {', '.join(options)}."
        save_card(work.db, name, judge, card)
    return card


def _generate(benchmark: Benchmark, request: DataRequest, limit: int, seed: int) -> tuple[list[Probe], str]:
    questions = []
    if benchmark.rules.comparing_prompts:
        dataset = open_request(benchmark, request)
        refs = stratified(dataset.questions, max(_FEWEST_GOLDS, 2 * limit), seed)
        wanted = {ref.id for ref in refs}
        questions = [
            question
            for case in dict.fromkeys(ref.case for ref in refs)
            for question in dataset.questions_of(case)
            if question.id in wanted and can_probe(benchmark.rules, question)
        ]
    if not questions:
        raise InputError(
            f"The benchmark {benchmark.name} has no short gold answers that a judge compares with a "
            "prediction, so no probes can be made from it. Choose another benchmark, or give a probe file."
        )
    source = f"product-generated from {min(limit, len(questions)):,} gold answers of {benchmark.name}"
    return generate_probes(questions, limit, seed), source


def _judge_all(
    job: JobContext, work: Work, rules: Rules, judge: JudgeSpec, probes: list[Probe]
) -> list[tuple[Probe, Judgment]]:
    models = work.gateway(saving=True).client("report card", phase="judge")

    def ask(number: int) -> tuple[Probe, Judgment]:
        # Only this job can reuse a verdict, and only for the probe that it was given on.
        probe, salt = probes[number], f"{work.id}/{number}"
        judgment = judge_answer(rules, judge, models, probe.question, probe.prediction, salt=salt)
        return probe, replace(judgment, error=judgment.error and job.scrub(judgment.error))

    try:
        return job.map("Judging probes", ask, range(len(probes)), _IN_FLIGHT)
    except Halt as halt:
        raise type(halt)(f"The report card was not finished. {halt}") from None


def load_probes(path: Path, limit: int, seed: int) -> tuple[list[Probe], str]:
    """Up to `limit` right and `limit` wrong probes, and a line on their source.

    A file of wrong answers alone would pass a judge that always says NO, and the reverse. So a side that
    the file lacks is generated from its golds.
    """
    rng = random.Random(seed)
    supplied = list(_read(path))
    if not supplied:
        raise InputError(f"{path} has no probes.")
    rng.shuffle(supplied)
    sides = {right: [probe for probe in supplied if probe.right == right][:limit] for right in (True, False)}
    drawn = sides[True] + sides[False]
    source = f"{len(drawn):,} of the {len(supplied):,} in {path.name} (SHA-256 {sha256_of(path)[:12]})"
    for right, probes in sides.items():
        if not probes:
            questions = list({(p.question.text, p.question.gold): p.question for p in drawn}.values())
            drawn += [probe for probe in generate_probes(questions, limit, seed) if probe.right == right]
            source += f", with product-generated {'right' if right else 'wrong'} answers, as it has none"
    return drawn, source


def _read(path: Path) -> Iterator[Probe]:
    for record in read_records(path, ("question", "gold", "prediction", "correct")):
        if not record.has(_AUDIT_ROWS):
            right = read_boolean(record.child("correct"))
            kind = record.text("kind", default="right" if right else "wrong")
            yield Probe(_question(record), record.text("prediction", "hypothesis"), kind, right)
            continue
        if _AUDIT_MARK not in path.name.lower() and not path.name.startswith("ap_eval_results"):
            raise InputError(
                f"{path} has the LoCoMo audit's shape, which does not say whether its answers are right. "
                f'If all of them are planted mistakes, put "{_AUDIT_MARK}" in the file\'s name.'
            )
        vague = "vague" in path.name.lower() or path.parent.name == "v2"  # As the audit files them.
        for _, group in record.child(_AUDIT_ROWS).entries():
            for row in group.elements():
                yield Probe(
                    _question(row), row.text("generated_answer"), "vague" if vague else "wrong", False, vague
                )


def _question(record: Record) -> Question:
    return Question(record.where, record.text("question"), "probe", record.text("gold", "golden_answer"))
