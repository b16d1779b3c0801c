"""Tests a judge on answers known to be right or wrong, generated from golds or read from a probe file."""

import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from membench.benchmarks.protocol import Benchmark, DataRequest
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.registry import get_benchmark, open_request
from membench.benchmarks.sampling import stratified
from membench.engine.judging.import_verdicts import read_boolean
from membench.engine.judging.passes import check_judge, judge_secrets
from membench.engine.process.channel import SupervisorChannel
from membench.engine.process.supervisor import Launch
from membench.errors import Halt, InputError, MembenchError
from membench.models.gateway import Gateway
from membench.records import Progress, Question, ignore_progress
from membench.redaction import Scrubber
from membench.scoring.interface import Judgment
from membench.scoring.judge import judge_answer
from membench.scoring.judge_probes import Probe, can_probe, generate_probes
from membench.scoring.report_card import ReportCard, mark
from membench.scoring.rules import Rules
from membench.settings import Settings
from membench.spec import JudgeSpec
from membench.store.database import Database, open_database
from membench.store.report_cards import save_card

_IN_FLIGHT = 16
_FEWEST_GOLDS = 500  # Enough to lend wrong answers, without reading every case of a large benchmark.
# The LoCoMo audit's files of planted answers and of real ones have the same shape. Only the name differs.
_AUDIT_ROWS = "detailed_results"
_AUDIT_MARK = "wrong"


def start_report_card(judge: JudgeSpec, settings: Settings, **options: Any) -> Launch:
    """Test the judge in a worker process. `options` are those of `run_report_card`."""
    return Launch(f"{__name__}:mark_judge", settings, judge_secrets(judge), judge=judge, options=options)


def mark_judge(
    channel: SupervisorChannel, settings: Settings, judge: JudgeSpec, options: dict[str, Any]
) -> None:
    run_report_card(open_database(settings.database), settings, judge, progress=channel.progress, **options)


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

    with Gateway(settings, stop=stop, adaptive=True) as gateway, ThreadPoolExecutor(_IN_FLIGHT) as pool:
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
        for _, group in record.child(_AUDIT_ROWS).entries():
            for row in group.elements():
                yield Probe(_question(row), row.text("generated_answer"), "wrong", False)


def _question(record: Record) -> Question:
    return Question(record.where, record.text("question"), "probe", record.text("gold", "golden_answer"))
