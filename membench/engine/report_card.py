"""Tests a judge on answers that are known to be right or wrong."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from membench.benchmarks.protocol import Benchmark, DataRequest
from membench.benchmarks.registry import get_benchmark, open_request
from membench.benchmarks.sampling import stratified
from membench.engine.passes import check_judge, judge_secrets
from membench.engine.probe_files import load_probes
from membench.errors import Halt, InputError, MembenchError
from membench.models.gateway import Gateway
from membench.records import Progress, ignore_progress
from membench.redaction import Scrubber
from membench.scoring.interface import Judgment
from membench.scoring.judge import judge_answer
from membench.scoring.probes import Probe, can_probe, generate_probes
from membench.scoring.report_card import ReportCard, mark
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import Database
from membench.store.report_cards import save_card

_IN_FLIGHT = 16
_FEWEST_GOLDS = 500  # Enough to lend wrong answers, without reading every case of a large benchmark.


def run_report_card(
    db: Database,
    settings: Settings,
    judge: JudgeSpec,
    *,
    benchmark: str = "demo",
    data: str | None = None,
    variant: str | None = None,
    probes: Path | None = None,
    limit: int = 50,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> ReportCard:
    """Judge probes made from `limit` of a benchmark's golds, or drawn from a file, and store the card."""
    if limit < 1:
        raise InputError(f"The limit must be at least 1 (got {limit}).")
    chosen = get_benchmark(benchmark)
    rules = Rules() if probes else chosen.rules
    check_judge(rules, judge, settings)
    if probes:
        drawn, source = load_probes(probes, limit, seed)
    else:
        drawn, source = _generate(
            chosen, DataRequest(settings.home, data, variant, {}, progress), limit, seed
        )
    card = mark(_judge_all(rules, judge, settings, drawn, progress), source=source, seed=seed)
    save_card(db, probes.name if probes else chosen.name, judge, card)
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
    rules: Rules, judge: JudgeSpec, settings: Settings, probes: list[Probe], progress: Progress
) -> list[tuple[Probe, Judgment]]:
    stop = threading.Event()
    scrub = Scrubber([*settings.secrets(), *judge_secrets(judge)])

    def ask(probe: Probe) -> tuple[Probe, Judgment]:
        models = gateway.client("report card", phase="judge", cached=False)
        judgment = judge_answer(rules, judge, models, probe.question, probe.prediction, salt="")
        return probe, replace(judgment, error=judgment.error and scrub(judgment.error))

    with Gateway(settings, stop=stop) as gateway, ThreadPoolExecutor(_IN_FLIGHT) as pool:
        futures = [pool.submit(ask, probe) for probe in probes]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress("Judging probes", done, len(futures))
        except Halt as halt:
            raise MembenchError(f"The report card was not finished. {scrub(str(halt))}") from None
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
