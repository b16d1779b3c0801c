"""Measures a judge's error rates on probes, whose right verdicts are known."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from membench.scoring.interface import Judgment
from membench.scoring.judge_probes import Probe
from membench.scoring.proportions import wilson

TOLERANCE = 0.10
# For arguable probes. A strict model took 19% of the LoCoMo audit's vague answers, and a lenient one 60%.
_WIDE_TOLERANCE = 0.40
_FEWEST_PROBES = 10  # Fewer cannot tell a rate of 10% from none.
_EXAMPLES_OF_A_KIND = 3
_PROBES_TO_A_SLIP = 8  # In the short check. A coin then passes 24 probes once in 7,000 tries.

CardResult = Literal["pass", "fail", "inconclusive"]


class ErrorRate(BaseModel):
    """Mistakes among the `n` probes that got a verdict. The rate and its interval are None if none did."""

    mistakes: int
    n: int
    unreadable: int
    value: float | None
    low: float | None
    high: float | None
    allowed: float = TOLERANCE

    @property
    def too_high(self) -> bool:
        return self.value is not None and self.value > self.allowed

    @property
    def could_be_too_high(self) -> bool:
        """Whether the rate would be too high if every unreadable verdict were a mistake."""
        return (self.mistakes + self.unreadable) / max(1, self.n + self.unreadable) > self.allowed


class KindRate(ErrorRate):
    kind: str
    right: bool  # The probes are right answers, so a mistake is a rejection.


class Mistake(BaseModel):
    kind: str
    question: str
    gold: str
    prediction: str
    reply: str


class ReportCard(BaseModel):
    result: CardResult
    summary: str
    probes: str  # Where they came from.
    seed: int
    false_rejection: ErrorRate
    false_acceptance: ErrorRate
    kinds: list[KindRate]
    examples: list[Mistake]
    calls: int
    cost_usd: float | None  # None when a price is unknown.


def mark(judged: Sequence[tuple[Probe, Judgment]], *, source: str, seed: int) -> ReportCard:
    """Make a judge's report card from its verdicts on the probes."""
    groups: dict[tuple[bool, str], list[tuple[Probe, Judgment]]] = defaultdict(list)
    for probe, judgment in sorted(judged, key=lambda pair: not pair[0].right):
        groups[probe.right, probe.kind].append((probe, judgment))
    kinds = [
        KindRate(kind=kind, right=right, **_rate(group).model_dump())
        for (right, kind), group in groups.items()
    ]
    rejection = _rate([pair for pair in judged if pair[0].right])
    acceptance = _rate([pair for pair in judged if not pair[0].right])
    failure = next((judgment.error for _, judgment in judged if judgment.error), None)
    result, summary = _conclude(rejection, acceptance, kinds, failure)
    costs = [judgment.cost_usd for _, judgment in judged]
    return ReportCard(
        result=result,
        summary=summary,
        probes=source,
        seed=seed,
        false_rejection=rejection,
        false_acceptance=acceptance,
        kinds=kinds,
        examples=[example for group in groups.values() for example in _mistakes(group)[:_EXAMPLES_OF_A_KIND]],
        calls=sum(len(judgment.votes) for _, judgment in judged),
        cost_usd=None if None in costs else sum(cost or 0.0 for cost in costs),
    )


def mark_check(judged: Sequence[tuple[Probe, Judgment]]) -> tuple[str, str]:
    """Return the short check's result and summary. A missing verdict could have been a mistake."""
    rejection, acceptance = (
        _rate([pair for pair in judged if pair[0].right == side]) for side in (True, False)
    )
    mistakes, missing = rejection.mistakes + acceptance.mistakes, rejection.unreadable + acceptance.unreadable
    allowed = len(judged) // _PROBES_TO_A_SLIP
    found = (
        f"it rejected {rejection.mistakes} of {rejection.n} plainly right answers "
        f"and accepted {acceptance.mistakes} of {acceptance.n} plainly wrong ones."
    )
    if mistakes > allowed:
        return "fail", f"The judge failed its check: {found}"
    if mistakes + missing > allowed:
        cause = next(judgment.error for _, judgment in judged if judgment.verdict == "unjudged")
        lacking = f"it gave no verdict on {missing} of the {len(judged)} probes of its check"
        return "not_verified", f"The judge is not verified: {lacking}. The first cause: {cause}"
    return "pass", f"The judge passed its check: {found}"


def _mistakes(judged: Sequence[tuple[Probe, Judgment]]) -> list[Mistake]:
    return [
        Mistake(
            kind=probe.kind,
            question=probe.question.text,
            gold=probe.question.gold,
            prediction=probe.prediction,
            reply="\n".join(vote["reply"] or "" for vote in judgment.votes),
        )
        for probe, judgment in judged
        if judgment.verdict == ("wrong" if probe.right else "correct")
    ]


def _rate(judged: Sequence[tuple[Probe, Judgment]]) -> ErrorRate:
    mistakes = len(_mistakes(judged))
    n = sum(judgment.verdict != "unjudged" for _, judgment in judged)
    value, low, high = (mistakes / n, *wilson(mistakes, n)) if n else (None, None, None)
    arguable = sum(probe.arguable for probe, _ in judged) / max(len(judged), 1)
    allowed = TOLERANCE + arguable * (_WIDE_TOLERANCE - TOLERANCE)
    return ErrorRate(
        mistakes=mistakes, n=n, unreadable=len(judged) - n, value=value, low=low, high=high, allowed=allowed
    )


def _conclude(
    rejection: ErrorRate, acceptance: ErrorRate, kinds: list[KindRate], failure: str | None
) -> tuple[CardResult, str]:
    sides = (rejection, acceptance)
    found = (
        f"it rejected {_share(rejection)} right answers and accepted {_share(acceptance)} wrong ones, "
        f"where {TOLERANCE:.0%} of each is allowed."
    )
    if acceptance.allowed > TOLERANCE:
        found += (
            f" Many of these vague answers are fair paraphrases, so it may accept {acceptance.allowed:.0%}."
        )
    if unreadable := rejection.unreadable + acceptance.unreadable:
        found += f" It gave no verdict on {unreadable} more. The first cause: {failure}"
    if any(side.too_high for side in sides):
        return "fail", f"The judge fails: {found}"
    if any(side.could_be_too_high for side in sides):
        return "inconclusive", f"Too many verdicts are missing for the judge to pass: {found}"
    if any(side.n < _FEWEST_PROBES for side in sides):
        return (
            "inconclusive",
            f"To pass, a judge needs {_FEWEST_PROBES} right and {_FEWEST_PROBES} wrong probes: {found}",
        )
    weak = [f"{kind.kind} ({kind.value:.0%})" for kind in kinds if kind.too_high]
    return "pass", f"The judge passes: {found}" + (f" It is weak on {', '.join(weak)}." if weak else "")


def _share(rate: ErrorRate) -> str:
    return f"{rate.mistakes} of {rate.n}" + ("" if rate.value is None else f" ({rate.value:.1%})")
