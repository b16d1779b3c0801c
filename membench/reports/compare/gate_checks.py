"""Makes the gate's checks of one system: its score, its leaks, and the user's limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from membench.errors import InputError
from membench.reports.compare.pairing import QuestionScores, mean_gain
from membench.reports.costs import cost_per_thousand, least_cost_per_thousand, metered_cost_per_thousand
from membench.reports.model import System
from membench.reports.wording import counted, dollars, points, seconds
from membench.scoring import statistics
from membench.scoring.statistics import ALPHA, Mean

Verdict = Literal["pass", "fail", "inconclusive"]
ROUNDING = 1e-9
_HOPELESS = 100  # Times the data.


@dataclass(frozen=True)
class GateCheck:
    name: str
    verdict: Verdict
    reason: str
    # Never excused by `allow_inconclusive`, or leaving a measurement out would be a way to pass.
    unmeasured: bool = False


@dataclass(frozen=True)
class GateRules:
    margin: float = 2.0  # Points.
    allow_inconclusive: bool = False
    max_cost: float | None = None  # Dollars for 1,000 questions.
    max_context_tokens: float | None = None  # The mean.
    max_latency: float | None = None  # Seconds, at the 95th percentile.

    def __post_init__(self) -> None:
        if not 0 <= self.margin < 100:
            raise InputError(f"The margin is in points, from 0 to below 100. It cannot be {self.margin:g}.")
        for name in (field.name for field in fields(self) if field.name.startswith("max_")):
            if (limit := getattr(self, name)) is not None and not 0 <= limit < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be 0 or more. It cannot be {limit:g}.")

    def accepts(self, check: GateCheck) -> bool:
        excused = self.allow_inconclusive and check.verdict == "inconclusive" and not check.unmeasured
        return check.verdict == "pass" or excused


def check_score(base: QuestionScores, new: QuestionScores, margin: float, systems: int = 1) -> GateCheck:
    """Check that the score has not dropped past the margin. All `systems` share one error allowance."""
    allowed, gains = margin / 100, new.gains_over(base)

    def real_drop(mean: Mean | None) -> bool:
        return mean is not None and mean.p * systems < ALPHA and mean.value < -allowed - ROUNDING

    unscored = base.pending | base.lost | new.pending | new.lost
    if unscored.any():
        best = float(new.sign > 0)
        hoped = np.where(new.pending | new.lost, best, new.scores)
        feared = np.where(base.pending | base.lost, 1 - best, base.scores)
        at_best = mean_gain(new.sign * (hoped - feared), base.clusters)
        if at_best and real_drop(at_best):
            return GateCheck(
                "score", "fail", f"Even if every unscored question went its way: {_change(at_best)}."
            )
        return GateCheck("score", "inconclusive", " ".join(_why_unscored(base, new)))

    mean = mean_gain(gains, base.clusters)
    if mean is None or base.failed.all():
        why = "The baseline failed on every question" if base.failed.all() else "No question has a score"
        return GateCheck("score", "inconclusive", f"{why}, so there is nothing to compare.", unmeasured=True)
    if (base.scores[~np.isnan(gains)] == float(base.sign < 0)).all() and mean.value <= ROUNDING:
        reason = "Neither side got any question right, so no drop could have shown."
        return GateCheck("score", "inconclusive", reason, unmeasured=True)
    if real_drop(mean):
        return GateCheck("score", "fail", f"{_change(mean)}: a real drop, past the margin of {margin:g}.")
    # A baseline that crashed would otherwise hide a drop on the rest.
    answered = mean_gain(np.where(base.failed | new.failed, np.nan, gains), base.clusters)
    if base.failed.any() and answered and real_drop(answered):
        reason = f"The baseline's own failures hide a drop. Where both answered: {_change(answered)}."
        return GateCheck("score", "inconclusive", f"{reason} Resume the baseline, or run it again.")
    if not (gains < -ROUNDING).any():
        better = f" {_change(mean)}." if mean.value > ROUNDING else ""
        return GateCheck("score", "pass", f"No question got worse.{better}")
    if mean.low >= -allowed:
        return GateCheck("score", "pass", f"{_change(mean)}, which rules out a drop of more than {margin:g}.")
    advice = _data_needed(mean, allowed, int((~np.isnan(gains)).sum()), systems)
    return GateCheck(
        "score", "inconclusive", f"{_change(mean)}, so a drop of more than {margin:g} is possible. {advice}"
    )


def _change(mean: Mean) -> str:
    size = f"{points(abs(mean.value))} points {'better' if mean.value > 0 else 'worse'}"
    interval = f"95% interval {100 * mean.low:+.1f} to {100 * mean.high:+.1f}"
    return f"{size if abs(mean.value) > ROUNDING else 'No change on the whole'} ({interval})"


def _why_unscored(base: QuestionScores, new: QuestionScores) -> Iterator[str]:
    for side, scores in (("baseline", base), ("candidate", new)):
        if lost := int(scores.lost.sum()):
            yield f"The judge or the reader failed on {counted(lost, 'question')} of the {side}."
        if pending := int(scores.pending.sum()):
            yield f"The {side} has {counted(pending, 'question')} left to ask."
    yield "Resume the run to score them."


def _data_needed(mean: Mean, allowed: float, questions: int, systems: int) -> str:
    """Say how much data would show that the change is within the margin, or that the drop is real."""
    if mean.value < -allowed - ROUNDING:
        times = statistics.data_needed(mean, systems)
    else:
        times = statistics.data_needed(replace(mean, value=mean.value + allowed), 1)
    if times is None or times > _HOPELESS:
        return f"It would take over {_HOPELESS} times the data to settle."
    amount = (
        f"{counted(math.ceil(times * questions), 'question')} "
        f"in {counted(math.ceil(times * mean.clusters), 'conversation')}"
    )
    return f"About {times:.{0 if times >= 3 else 1}f} times the data ({amount}) would settle it."


def check_leaks(base: QuestionScores, new: QuestionScores) -> Iterator[GateCheck]:
    """Fail a new leak. Without any leak there is no check, as one conversation could not show one."""
    if fresh := int((new.leaked & ~base.leaked).sum()):
        where = f"{counted(fresh, 'question')} where the baseline did not"
        yield GateCheck("leaks", "fail", f"It leaked another user's memory on {where}.")
    elif old := int(new.leaked.sum()):
        yield GateCheck(
            "leaks", "pass", f"No new leak, but like the baseline it leaks on {counted(old, 'question')}."
        )


def check_limits(system: System, rules: GateRules, *, ran_here: bool) -> Iterator[GateCheck]:
    """Check cost, context size and latency against the limits. Answers made elsewhere have no cost."""
    timed = system.own_phase
    latency = system.latency[timed].p95 if timed in system.latency else None
    context = system.context_tokens.mean if system.context_tokens else None
    cost = cost_per_thousand(system)
    only_metered = ran_here and cost is None and any(used.hidden for used in system.usage.values())
    if only_metered:
        cost = metered_cost_per_thousand(system)
    for name, figure, value, limit, words in (
        ("cost", f"The {'metered ' * only_metered}cost of 1,000 questions", cost, rules.max_cost, dollars),
        ("context", "The mean context", context, rules.max_context_tokens, _tokens),
        ("latency", f"The p95 {timed} latency", latency, rules.max_latency, seconds),
    ):
        if limit is None:
            continue
        if value is not None:
            over = value > limit * (1 + ROUNDING)
            reason = (
                f"{figure} is {words(value)}, {'over' if over else 'within'} the limit of {words(limit)}."
            )
            if name == "cost" and only_metered:
                reason += " Not counted: whatever the system spends without membench's model client."
            yield GateCheck(name, "fail" if over else "pass", reason)
        elif name == "cost" and (least := least_cost_per_thousand(system)) > limit:
            yield GateCheck(
                name, "fail", f"{figure} is at least {words(least)}, over the limit of {words(limit)}."
            )
        else:
            reason = f"{figure} is unknown, so the limit of {words(limit)} cannot be checked."
            yield GateCheck(name, "inconclusive", reason, unmeasured=True)


def _tokens(amount: float) -> str:
    return counted(round(amount), "token")
