"""Estimates a run's model calls, tokens and cost from a sample of its cases, without spending."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

from membench.adapters.registry import ResolvedSystem, resolve
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.memory import LiveMemory, new_namespace
from membench.engine.case.reader import Reader
from membench.engine.case.reader_context import Limits, ReaderContext, hits_to_ask_for
from membench.engine.planning.duration import SystemWorkload, duration_sentence
from membench.engine.planning.plan import Prepared, plan_run
from membench.engine.process.channel import SupervisorChannel
from membench.models.gateway import Gateway
from membench.models.interface import Models, Reply
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.records import Hit, Phase, Query, Question
from membench.redaction import mask_embedded
from membench.scoring.judge import judge_answer
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec
from membench.store.timings import latest_timings

T = TypeVar("T")
_CASES_SAMPLED = 5
_QUESTIONS_SAMPLED = 40  # In each sampled case.
_REASONING_TOKENS = 200
_ANSWER_PADDING = " It came up in the conversation."  # Answers run a little longer than golds.
_FULL_RUN = "This is the estimate for the full run. --until-settled spends less if it stops early."
# Stands in for every system that cannot be searched for free: what it retrieves is single turns.
_STAND_IN = SystemSpec(adapter="bm25")


@dataclass(frozen=True)
class CostLine:
    """One system's cost in one phase. None means unknown: an unpriced model, or a vendor's hidden calls."""

    system: str
    phase: Phase
    model: str | None
    calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class CostEstimate:
    lines: list[CostLine]
    cases: int
    questions: dict[str, int]  # The sample, by category.
    warnings: list[str]
    systems: list[str] = field(default_factory=list)
    # What each system is sent, over all repeats.
    messages: int = 0
    message_tokens: int = 0
    searches: int = 0
    duration: str = ""  # A sentence.

    @property
    def requests(self) -> str:
        """The counts that a vendor's prices apply to. Empty if every cost is known."""
        if all(line.cost_usd is not None for line in self.lines):
            return ""
        return (
            f"To apply a price: each system is sent about {self.messages:,} messages "
            f"({self.message_tokens:,} tokens) and {self.searches:,} searches or questions."
        )

    @property
    def known_usd(self) -> float:
        return sum(line.cost_usd or 0.0 for line in self.lines)

    @property
    def summary(self) -> str:
        calls = sum(line.calls or 0 for line in self.lines)
        unknown = list(dict.fromkeys(line.system for line in self.lines if line.cost_usd is None))
        if not self.lines:
            return "No model calls, so no cost."
        if not unknown:
            return f"About {calls:,} model calls and ${self.known_usd:,.4f}, before any cached replies."
        priced = f"${self.known_usd:,.4f} is priced; the rest of the" if self.known_usd else "The"
        return f"About {calls:,} model calls. {priced} cost is unknown for {', '.join(unknown)}."


@dataclass
class _Tally:
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0

    def add(self, calls: int, input_tokens: int, output_tokens: int, weight: float) -> None:
        self.calls += calls * weight
        self.input_tokens += input_tokens * weight
        self.output_tokens += output_tokens * weight


@dataclass
class _CountingJudge:
    """Counts calls in the judge model's place, so that votes, rubric items and double checks all count."""

    calls: list[tuple[str, int]] = field(default_factory=list)

    def chat(self, model: str, prompt: str, *, parse: Callable[[str], T], **_: Any) -> Reply[T]:
        self.calls.append((model, estimate_tokens(prompt)))
        try:
            value = parse("YES")
        except ValueError:
            value = parse("1")
        return Reply("", value, 0, 0, 0.0, None)


def estimate(channel: SupervisorChannel, settings: Settings, spec: RunSpec) -> CostEstimate:
    prepared = plan_run(spec, settings, channel.progress)
    refs = prepared.selections[0].questions
    case_ids = list(dict.fromkeys(ref.case for ref in refs))
    selected = {ref.id for ref in refs}
    histories = [
        MaskedHistory(prepared.dataset.case(case_id)) for case_id in _spread(case_ids, _CASES_SAMPLED)
    ]
    samples = [
        (history, _spread([q for q in history.case.questions if q.id in selected], _QUESTIONS_SAMPLED))
        for history in histories
    ]
    per_question = len(refs) * spec.repeats / sum(len(questions) for _, questions in samples)
    per_case = 0 if spec.eval_only else prepared.plan.ingestions / len(histories)

    tallies: dict[tuple[str, Phase, str], _Tally] = defaultdict(_Tally)
    hidden = []
    for name, system in prepared.systems.items():
        for history, questions in samples:
            own_calls = system.estimate(history.masked(), spec.reader_model)
            for call in own_calls if own_calls and per_case else ():
                tallies[name, "ingest", call.model].add(
                    call.calls, call.input_tokens, call.output_tokens, per_case
                )
            for phase, model, sent, made in _question_calls(prepared, system, history, questions, settings):
                tallies[name, phase, model].add(1, sent, made, per_question)
        if own_calls is None:
            hidden.append(CostLine(name, "ingest", None, None, None, None, None))

    prices = Prices(spec.prices)
    order = list(prepared.systems)
    lines = hidden + [_line(*key, tally, prices) for key, tally in tallies.items()]
    counts = Counter(ref.category for ref in refs)
    message_tokens = round(per_case * sum(history.tokens for history in histories))
    searches = len(refs) * spec.repeats * len(spec.for_each_setting())
    work = _workloads(prepared, lines, message_tokens, searches)
    return CostEstimate(
        lines=sorted(lines, key=lambda line: order.index(line.system)),
        cases=len(case_ids),
        questions={name: counts[name] for name in sorted(counts, key=prepared.plan.categories.index)},
        warnings=prepared.plan.warnings + _caveats(spec, lines) + [_FULL_RUN] * spec.until_settled,
        systems=order,
        messages=round(per_case * sum(map(len, histories))),
        message_tokens=message_tokens,
        searches=searches,
        duration=duration_sentence(spec, prepared.plan, work, latest_timings(settings.database)),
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
        judge_calls = sum(line.calls or 0 for line in own if line.phase == "judge")
        with_model = any(line.phase == "ingest" and line.output_tokens for line in own)
        work.append(
            SystemWorkload(system, tokens, questions, judge_calls, with_model, traits.plain_computation)
        )
    return work


def _spread(items: Sequence[T], most: int) -> list[T]:
    return [items[len(items) * index // most] for index in range(most)] if len(items) > most else list(items)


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
    limits = [Limits.of(spec, system.traits, each.k, each.context_tokens) for each in spec.for_each_setting()]
    for index, question in enumerate(questions):
        answer = question.gold + _ANSWER_PADDING
        judge = _CountingJudge()
        judge_answer(rules, spec.judge, cast(Models, judge), question, answer, salt="")
        for held_to in limits:
            if searched:
                context = ReaderContext(searched[index], history, held_to).text
                sent = estimate_tokens(reader.prompt(question, history.date_of(question), context))
                made = estimate_tokens(answer) + _REASONING_TOKENS * reader.reasons
                yield "answer", reader.model, sent, made
            yield from (("judge", model, sent, 2) for model, sent in judge.calls)


def _search(
    system: ResolvedSystem,
    history: MaskedHistory,
    questions: list[Question],
    spec: RunSpec,
    settings: Settings,
) -> list[list[Hit]]:
    free = system if system.traits.role == "control" else resolve(_STAND_IN, settings)
    k = max(
        hits_to_ask_for(spec, system.traits, each.k, each.context_tokens) for each in spec.for_each_setting()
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


def _line(system: str, phase: Phase, model: str, tally: _Tally, prices: Prices) -> CostLine:
    # Priced by the call, since some models charge more for a very long prompt.
    calls = max(tally.calls, 1)
    each = prices.cost(model, round(tally.input_tokens / calls), round(tally.output_tokens / calls))
    amounts = (round(tally.calls), round(tally.input_tokens), round(tally.output_tokens))
    return CostLine(system, phase, mask_embedded(model), *amounts, None if each is None else each * calls)


def _caveats(spec: RunSpec, lines: list[CostLine]) -> list[str]:
    caveats = []
    if spec.reader == "agentic":
        caveats.append(f"The agentic reader is counted at one call a question; it may make {spec.max_steps}.")
    if spec.budget is not None and sum(line.cost_usd or 0 for line in lines) > spec.budget:
        caveats.append("The estimate is above the budget, so the run will probably pause before the end.")
    return caveats
