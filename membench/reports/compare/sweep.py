"""Compares runs that differ only in k or the context size, and picks a setting for each system."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from membench.errors import InputError
from membench.reports.analysis.doubts import failed_judge_test
from membench.reports.compare.conditions import Mismatch, fails_verification, mismatches
from membench.reports.compare.pairing import QuestionScores, headline_metric, mean_gain
from membench.reports.costs import cost_per_thousand, per_thousand, search_usage, settings_searched
from membench.reports.model import Estimate, Scorecard
from membench.reports.scorecard import Report
from membench.reports.wording import counted, listed
from membench.scoring import statistics
from membench.scoring.statistics import ALPHA, Mean
from membench.store.jobs import ACTIVE

SWEPT = ("k", "context size")  # As `mismatches` names them.
_MOST_LOST = 0.05  # Of the questions. With more unscored, a setting would look as good as any other.
Standing = Literal["best", "close", "worse", "incomplete", "leaked", "unscored"]


@dataclass(frozen=True)
class SweepPoint:
    """One system at one setting."""

    setting: str
    run_id: str
    score: Estimate | None  # With the system's own failures as misses.
    context_tokens: float | None
    cost: float | None  # Dollars for 1,000 questions.
    standing: Standing
    gain: Mean | None = None  # Over the best setting.


@dataclass(frozen=True)
class SweptSystem:
    name: str
    points: list[SweepPoint]  # From the smallest setting up.
    best: SweepPoint | None  # None, like `pick`, with an obstacle or under two settings to choose from.
    pick: SweepPoint | None
    by_cost: bool  # Otherwise by context tokens, since the costs are unknown or all equal.


@dataclass(frozen=True)
class Sweep:
    cards: list[Scorecard]
    metric: str
    systems: list[SweptSystem]
    obstacle: str = ""  # Why no setting is picked for any system.


def own_sweep(report: Report, others: Sequence[Report]) -> list[Report]:
    """Return `report` and one matching run at each other setting, a finished one if there is any."""
    by_setting = {_setting(report.card): report}
    for other in sorted(others, key=lambda each: each.card.run.state != "finished"):
        cards = [report.card, other.card]
        if not _beyond_settings(cards) and _contenders(cards[0]) == _contenders(cards[1]):
            by_setting.setdefault(_setting(other.card), other)
    return list(by_setting.values())


def is_sweep(cards: Sequence[Scorecard]) -> bool:
    """Whether each run has a setting of its own, they differ in nothing else, and they share a contender."""
    return not _beyond_settings(cards) and _has_own_settings(cards) and bool(_shared_contenders(cards))


def analyse_sweep(reports: Sequence[Report]) -> Sweep:
    """Pick each system's setting. Raises `InputError` unless only k or the context size differs."""
    reports = sorted(reports, key=lambda report: _setting(report.card))
    cards = [report.card for report in reports]
    if forged := [card.run.id for card in cards if fails_verification(card)]:
        raise InputError(f"The scorecard of {listed(forged)} fails verification.")
    if found := _beyond_settings(cards):
        raise InputError(
            "\n".join(["These runs differ in more than k and the context size.", *map(str, found)])
        )
    if not _has_own_settings(cards):
        raise InputError(
            "A sweep needs two or more runs, each with a k or a context size of its own. "
            "Make one with `membench run` and --sweep-k or --sweep-context-tokens."
        )
    if not (names := _shared_contenders(cards)):
        raise InputError("These runs share no contender, so there is no setting to choose.")
    metric_name = headline_metric([report.rows for report in reports])
    obstacle = _judges_fault(cards)
    systems = [_system(reports, name, metric_name, picking=not obstacle) for name in names]
    return Sweep(cards, metric_name, systems, obstacle)


def _judges_fault(cards: Sequence[Scorecard]) -> str:
    """Say why the judge may decide no pick, or return "" if it may."""
    if test := next(filter(None, map(failed_judge_test, cards)), None):
        return f"the judge failed its {test}. Judge each of the runs again with a stronger model"
    if unchecked := [card.run.id for card in cards if card.judge_standing != "trusted"]:
        return f"the judge has not passed its check. The scorecard of {unchecked[0]} offers that check"
    return ""


def _beyond_settings(cards: Sequence[Scorecard]) -> list[Mismatch]:
    return [each for each in mismatches(cards) if each.condition not in SWEPT]


def _contenders(card: Scorecard) -> list[str]:
    return [system.name for system in card.contenders]


def _shared_contenders(cards: Sequence[Scorecard]) -> list[str]:
    return [name for name in _contenders(cards[0]) if all(name in _contenders(card) for card in cards)]


def _has_own_settings(cards: Sequence[Scorecard]) -> bool:
    return len(set(map(_setting, cards))) == len(cards) > 1


def _setting(card: Scorecard) -> tuple[int, int]:
    return card.disclosure.k or 0, card.disclosure.context_tokens or 0


def _labels(cards: Sequence[Scorecard]) -> Iterator[str]:
    ks, budgets = zip(*map(_setting, cards), strict=True)
    for k, budget in zip(ks, budgets, strict=True):
        parts = [f"k = {k}"] * (len(set(ks)) > 1) + [counted(budget, "token")] * (len(set(budgets)) > 1)
        yield ", ".join(parts)


def _system(reports: Sequence[Report], name: str, metric_name: str, *, picking: bool) -> SweptSystem:
    scores = [QuestionScores.of(report.rows, name, metric_name) for report in reports]
    cards = [report.card for report in reports]
    points = [
        _point(card, name, own, label, cost)
        for card, own, label, cost in zip(cards, scores, _labels(cards), _costs(cards, name), strict=True)
    ]
    values = {at: p.score.value for at, p in enumerate(points) if p.score and p.standing == "close"}
    if len(values) < 2 or not picking:
        return SweptSystem(name, points, None, None, by_cost=False)
    best = max(values, key=lambda at: scores[at].sign * round(values[at], 12))
    points[best] = replace(points[best], standing="best")
    gains = {
        at: gain
        for at in values
        if at != best and (gain := mean_gain(scores[at].gains_over(scores[best]), scores[at].clusters))
    }
    for (at, gain), p in zip(gains.items(), statistics.holm([g.p for g in gains.values()]), strict=True):
        points[at] = replace(points[at], gain=gain, standing="worse" if p < ALPHA else "close")
    costs = {points[at].cost for at in values}
    by_cost = None not in costs and len(costs) > 1
    pick = min(
        (point for point in points if point.standing in ("best", "close")),
        key=lambda point: (point.cost if by_cost else point.context_tokens) or 0,
    )
    return SweptSystem(name, points, points[best], pick, by_cost)


def _costs(cards: Sequence[Scorecard], name: str) -> Iterator[float | None]:
    """Yield each run's cost of 1,000 questions, sharing out any searches that the first paid for."""
    systems = [card.system(name) for card in cards]
    paid = [per_thousand(each, search_usage(each).list_cost_usd) or 0 for each in systems]
    settings = list(map(settings_searched, cards))
    share = next((cost / count for cost, count in zip(paid, settings, strict=True) if count > 1), 0.0)
    for system, own, count in zip(systems, paid, settings, strict=True):
        total = cost_per_thousand(system)
        yield None if total is None else total - own + (own / count or share)


def _point(card: Scorecard, name: str, own: QuestionScores, label: str, cost: float | None) -> SweepPoint:
    system, score = card.system(name), own.estimate()
    standing: Standing = "close"
    if own.leaked.any():
        standing = "leaked"
    elif card.run.state in ACTIVE or own.pending.any() or own.lost.mean() > _MOST_LOST:
        standing = "incomplete"
    elif score is None or own.lacks_metric or own.failed.all():
        standing = "unscored"
    context = system.context_tokens.mean if system.context_tokens else None
    return SweepPoint(label, card.run.id, score, context, cost, standing)
