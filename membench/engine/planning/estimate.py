"""Estimates a run's model calls, tokens and cost from a sample of its cases, without spending."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from membench.adapters.registry import ResolvedSystem, resolve
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.memory import LiveMemory, new_namespace
from membench.engine.case.reader import Reader
from membench.engine.case.reader_context import Limits, ReaderContext, hits_to_ask_for
from membench.engine.planning.costs import CostEstimate, CostLine, Tally, cost_line, judge_calls, spread
from membench.engine.planning.duration import SystemWorkload, duration_sentence
from membench.engine.planning.judge_check import check_lines
from membench.engine.planning.plan import Prepared, plan_run
from membench.engine.planning.sensitivity import sensitivity
from membench.engine.planning.spending import check_spending, models_called, own_calls
from membench.jobs.context import JobContext
from membench.jobs.spending import over_cap_warnings
from membench.models.gateway import Gateway
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.records import Hit, Phase, Query, Question
from membench.scoring.judge_probes import MOST_PLAIN_PROBES
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec
from membench.store.timings import latest_timings

_CASES_SAMPLED = 5
_QUESTIONS_SAMPLED = 40  # In each sampled case.
_REASONING_TOKENS = 200
# More than a judge, or the reader beside its context, is sent and writes for one question.
_GENEROUS_TOKENS = (4000, 300)
_ANSWER_PADDING = " It came up in the conversation."  # Answers run a little longer than golds.
_FULL_RUN = "This is the estimate for the full run. --until-settled spends less if it stops early."
# Stands in for every system that cannot be searched for free: what it retrieves is single turns.
_STAND_IN = SystemSpec(adapter="bm25")


def estimate(job: JobContext, settings: Settings, spec: RunSpec, repeating: bool = False) -> CostEstimate:
    prepared = plan_run(spec, settings, job.progress)
    inherited = spec.model_options if repeating or spec.eval_only else ()
    prepared.plan.warnings += check_spending(spec, spec.judge, prepared.systems, inherited)
    return estimate_prepared(prepared, settings)


def warnings_of_cap(prepared: Prepared, settings: Settings) -> list[str]:
    """Return a warning if the run's estimate is above its cap. One far below it is not estimated."""
    if is_far_below_cap(prepared):
        return []
    return over_cap_warnings(prepared.spec.gateway_config, estimate_prepared(prepared, settings).known_usd)


def is_far_below_cap(prepared: Prepared, spent_usd: float = 0.0) -> bool:
    cap = prepared.spec.gateway_config.cap_usd
    return cap is None or spent_usd + _generous_usd(prepared) <= cap


def _generous_usd(prepared: Prepared) -> float:
    """Overstate the run's cost without reading a history. It is infinite where that cannot be done."""
    spec, systems, prices = prepared.spec, prepared.systems, Prices(prepared.spec.prices)
    if not any(prices.cost(model, 1, 1) for model in models_called(spec, spec.judge, systems)):
        return 0.0
    if any(each.traits.exempt or own_calls(spec, each) for each in systems.values()):
        return math.inf
    assert spec.reader_model and spec.judge
    questions = len(systems) * sum(len(selection.questions) for selection in prepared.selections)
    judging = sum(prices.cost(model, *_GENEROUS_TOKENS) or 0.0 for model in spec.judge.models)
    sent, made = _GENEROUS_TOKENS
    return MOST_PLAIN_PROBES * judging + questions * sum(
        (prices.cost(spec.reader_model, each.context_size + sent, made) or 0.0) + judging
        for each in spec.for_each_setting()
    )


def estimate_prepared(prepared: Prepared, settings: Settings) -> CostEstimate:
    spec = prepared.spec
    refs = prepared.selections[0].questions
    case_ids = list(dict.fromkeys(ref.case for ref in refs))
    selected = {ref.id for ref in refs}
    histories = [
        MaskedHistory(prepared.dataset.case(case_id)) for case_id in spread(case_ids, _CASES_SAMPLED)
    ]
    samples = [
        (history, spread([q for q in history.case.questions if q.id in selected], _QUESTIONS_SAMPLED))
        for history in histories
    ]
    per_question = len(refs) * spec.repeats / sum(len(questions) for _, questions in samples)
    per_case = 0 if spec.eval_only else prepared.plan.ingestions / len(histories)

    tallies: dict[tuple[str, Phase, str], Tally] = defaultdict(Tally)
    hidden = []
    for name, system in prepared.systems.items():
        for history, questions in samples:
            expected = system.estimate(history.masked(), spec.reader_model)
            for call in expected if expected and per_case else ():
                tallies[name, "ingest", call.model].add(
                    call.calls, call.input_tokens, call.output_tokens, per_case
                )
            for phase, model, sent, made in _question_calls(prepared, system, history, questions, settings):
                tallies[name, phase, model].add(1, sent, made, per_question)
        if expected is None:
            hidden.append(CostLine(name, "ingest", None, None, None, None, None))

    prices = Prices(spec.prices)
    order = list(prepared.systems)
    lines = hidden + [cost_line(*key, tally, prices) for key, tally in tallies.items()]
    check = check_lines(spec, spec.judge, (each for _, asked in samples for each in asked), settings)
    counts = Counter(ref.category for ref in refs)
    by_category = {name: counts[name] for name in sorted(counts, key=prepared.plan.categories.index)}
    sample = ", ".join(f"{category} {count:,}" for category, count in by_category.items())
    message_tokens = round(per_case * sum(history.tokens for history in histories))
    searches = len(refs) * spec.repeats * len(spec.for_each_setting())
    work = _workloads(prepared, lines, message_tokens, searches)
    return CostEstimate(
        lines=sorted(lines, key=lambda line: order.index(line.system)) + check,
        cases=len(case_ids),
        questions=by_category,
        work=f"{len(refs):,} questions in {len(case_ids):,} cases: {sample}.",
        warnings=prepared.plan.warnings + _caveats(spec, lines + check) + [_FULL_RUN] * spec.until_settled,
        systems=order,
        messages=round(per_case * sum(map(len, histories))),
        message_tokens=message_tokens,
        searches=searches,
        duration=duration_sentence(spec, prepared.plan, work, latest_timings(settings.database)),
        sensitivity=sensitivity(
            prepared.dataset,
            spec,
            free_to_ingest=all(line.phase != "ingest" or line.cost_usd == 0 for line in lines),
        ),
    )


def _workloads(
    prepared: Prepared, lines: list[CostLine], tokens: int, questions: int
) -> list[SystemWorkload]:
    work = []
    for system in prepared.plan.systems:
        own, traits = (
            [line for line in lines if line.system == system.name],
            prepared.systems[system.name].traits,
        )
        verdicts = sum(line.calls or 0 for line in own if line.phase == "judge")
        with_model = any(line.phase == "ingest" and line.output_tokens for line in own)
        work.append(SystemWorkload(system, tokens, questions, verdicts, with_model, traits.plain_computation))
    return work


def _question_calls(
    prepared: Prepared,
    system: ResolvedSystem,
    history: MaskedHistory,
    questions: list[Question],
    settings: Settings,
) -> Iterator[tuple[Phase, str, int, int]]:
    spec, rules = prepared.spec, prepared.benchmark.rules
    if spec.reader_model is None or spec.judge is None:
        return
    reader = Reader(spec.reader_model, spec, rules)
    searched = [] if system.traits.answers_itself else _search(system, history, questions, spec, settings)
    limits = [
        Limits.of(spec, system.traits, each.depth, each.context_size) for each in spec.for_each_setting()
    ]
    for index, question in enumerate(questions):
        answer = question.gold + _ANSWER_PADDING
        judging = judge_calls(rules, spec.judge, question, answer)
        for held_to in limits:
            if searched:
                context = ReaderContext(searched[index], history, held_to).text
                sent = estimate_tokens(reader.prompt(question, history.date_of(question), context))
                made = estimate_tokens(answer) + _REASONING_TOKENS * reader.reasons
                yield "answer", reader.model, sent, made
            yield from (("judge", *call) for call in judging)


def _search(
    system: ResolvedSystem,
    history: MaskedHistory,
    questions: list[Question],
    spec: RunSpec,
    settings: Settings,
) -> list[list[Hit]]:
    free = system if system.traits.role == "control" else resolve(_STAND_IN, settings)
    k = max(
        hits_to_ask_for(spec, system.traits, each.depth, each.context_size)
        for each in spec.for_each_setting()
    )
    with TemporaryDirectory() as scratch, closing(Gateway(settings)) as gateway:
        elsewhere = settings.model_copy(update={"home": Path(scratch)})
        memory = LiveMemory(free, new_namespace(), gateway.client("estimate"), elsewhere, lambda *_: None)
        try:
            memory.open(None)
            memory.load(history.masked())
            return [
                memory.search(Query(question.text, k), partial(history.masked_evidence, question))[0]
                for question in questions
            ]
        finally:
            memory.close(remove=True)


def _caveats(spec: RunSpec, lines: list[CostLine]) -> list[str]:
    caveats = []
    if spec.reader == "agentic":
        caveats.append(f"The agentic reader is counted at one call a question; it may make {spec.max_steps}.")
    return caveats + over_cap_warnings(spec.gateway_config, sum(line.cost_usd or 0 for line in lines))
