"""Defines an estimate of cost, and makes the one that every kind of judging shares."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

from membench.jobs.spending import over_cap_warnings
from membench.model_config import Spending
from membench.models.interface import Models, Reply
from membench.models.spending.prices import Prices
from membench.models.tokens import estimate_tokens
from membench.records import Phase, Question
from membench.redaction import mask_embedded
from membench.scoring.judge import judge_answer
from membench.scoring.rules import Rules
from membench.spec import JudgeSpec

T = TypeVar("T")
Answers = Mapping[str, Sequence[tuple[Question, str]]]  # By system.
_ANSWERS_SAMPLED = 200  # Of each system.
_VERDICT_TOKENS = 2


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

    def times(self, share: float) -> Self:
        def part(amount: int | None) -> int | None:
            return amount and round(amount * share)

        return replace(
            self,
            calls=part(self.calls),
            input_tokens=part(self.input_tokens),
            output_tokens=part(self.output_tokens),
            cost_usd=self.cost_usd and self.cost_usd * share,
        )


@dataclass(frozen=True)
class CostEstimate:
    lines: list[CostLine]
    work: str  # A sentence on what is to be done.
    warnings: list[str]
    systems: list[str]
    cases: int = 0
    questions: dict[str, int] = field(default_factory=dict)  # A new run's sample, by category.
    # What each system is sent, over all repeats.
    messages: int = 0
    message_tokens: int = 0
    searches: int = 0
    duration: str = ""  # A sentence.
    sensitivity: str = ""  # Sentences on how large a gap the sample can show.

    @classmethod
    def of_work(cls, work: str, lines: list[CostLine], spending: Spending, spent_usd: float) -> Self:
        """Make an estimate whose only warning, if it has one, is that it is above the cap."""
        warnings = over_cap_warnings(spending, sum(line.cost_usd or 0.0 for line in lines), spent_usd)
        return cls(lines, work, warnings, list(dict.fromkeys(line.system for line in lines)))

    @property
    def requests(self) -> str:
        """A sentence with the counts that a vendor's prices apply to, if some cost is unknown."""
        if not self.searches or all(line.cost_usd is not None for line in self.lines):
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
class Tally:
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0

    def add(self, calls: int, input_tokens: int, output_tokens: int, weight: float) -> None:
        self.calls += calls * weight
        self.input_tokens += input_tokens * weight
        self.output_tokens += output_tokens * weight


@dataclass
class _CountingJudge:
    """Stands in for the judge to count its calls, with votes, rubric items and double checks."""

    calls: list[tuple[str, int]] = field(default_factory=list)

    def chat(self, model: str, prompt: str, *, parse: Callable[[str], T], **_: Any) -> Reply[T]:
        self.calls.append((model, estimate_tokens(prompt)))
        try:
            value = parse("YES")
        except ValueError:
            value = parse("1")
        return Reply("", value, 0, 0, 0.0, None)


def judge_calls(
    rules: Rules, judge: JudgeSpec, question: Question, answer: str
) -> list[tuple[str, int, int]]:
    """Return the model, input tokens and output tokens of each call that judging one answer takes."""
    counting = _CountingJudge()
    judge_answer(rules, judge, cast(Models, counting), question, answer, salt="")
    return [(model, sent, _VERDICT_TOKENS) for model, sent in counting.calls]


def estimate_judging(
    rules: Rules,
    judge: JudgeSpec | None,
    answers: Answers,
    spending: Spending,
    spent_usd: float = 0.0,
    check: Sequence[CostLine] = (),
) -> CostEstimate:
    """Estimate the judging of known answers. `spent_usd` already counts against the cap.

    `check` is the cost of checking the judge.
    """
    count = sum(map(len, answers.values())) if judge else 0
    lines = [*judging_lines(rules, judge, answers, spending), *check]
    return CostEstimate.of_work(f"Answers to judge: {count:,}.", lines, spending, spent_usd)


def judging_lines(
    rules: Rules, judge: JudgeSpec | None, answers: Answers, spending: Spending
) -> list[CostLine]:
    if judge is None:
        return []
    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for system, given in answers.items():
        sample = spread(given, _ANSWERS_SAMPLED)
        for question, answer in sample:
            for model, sent, made in judge_calls(rules, judge, question, answer):
                tallies[system, model].add(1, sent, made, len(given) / len(sample))
    prices = Prices(spending.prices)
    return [cost_line(system, "judge", model, tally, prices) for (system, model), tally in tallies.items()]


def spread(items: Sequence[T], most: int) -> list[T]:
    return [items[len(items) * index // most] for index in range(most)] if len(items) > most else list(items)


def cost_line(system: str, phase: Phase, model: str, tally: Tally, prices: Prices) -> CostLine:
    # Priced by the call, since some models charge more for a very long prompt.
    calls = max(tally.calls, 1)
    each = prices.cost(model, round(tally.input_tokens / calls), round(tally.output_tokens / calls))
    amounts = (round(tally.calls), round(tally.input_tokens), round(tally.output_tokens))
    return CostLine(system, phase, mask_embedded(model), *amounts, None if each is None else each * calls)
