"""Picks a system by a fixed rule: a real lead, unless a cheaper or faster one is shown to be nearly as good.

Each pair is judged by its own paired interval, so a third system never changes what is shown about two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from membench.reports.analysis.doubts import doubts
from membench.reports.audit_model import CheckName
from membench.reports.compare.conditions import fails_verification
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.bill import MonthlyBill, sends_history
from membench.reports.decision.pairs import Pairs
from membench.reports.model import Scorecard, System
from membench.reports.wording import dollars, listed, seconds

SAFETY_CHECKS: dict[CheckName, str] = {
    "isolation": "leaks between users",
    "erase": "fails to erase",
    "forget": "fails to forget a session",
    "neighbours": "loses other users' memories on a delete",
}
UNVERIFIED = "the scorecard fails verification"
JUDGE_FAILED = "the judge failed its check"
NONE_LEFT_IS_RIGHT = "the systems that are not ruled out got no question right"

Ground = Literal[
    # Nothing is picked:
    "untrusted",
    "none_left",
    "alone",
    "unsettled",
    "cost_unknown",
    "tie",
    # A system is picked, if the judge has passed its check:
    "last_left",
    "quality",
    "cost",
    "latency",
]


@dataclass(frozen=True)
class Decision:
    ground: Ground
    pick: str | None = None
    leader: str | None = None  # The best score among those that are not ruled out.
    rivals: Sequence[str] = ()  # Those that the ground is about, best score first.
    finalists: Sequence[str] = ()  # Those that are still in question when nothing is picked.
    ruled_out: Mapping[str, str] = field(default_factory=dict)  # By name, why.
    obstacle: str = ""  # Why it is untrusted.
    awaits_judge: bool = False  # The judge has not been checked, which withholds any pick.
    favoured: str | None = None  # The pick, or what it will be if the judge passes.


def decide(card: Scorecard, bills: Mapping[str, MonthlyBill], assumptions: Assumptions) -> Decision:
    """Apply the rule to a scorecard and its bills, and return the pick or the reason that there is none."""
    pairs = Pairs(card, bills, assumptions)
    choices = choices_in(card)
    ruled_out = {
        system.name: why
        for system in choices
        if (why := safety_fault(system) or _over_a_limit(system, bills[system.name], assumptions))
    }
    left = _best_first(card, pairs, [system for system in choices if system.name not in ruled_out])
    leader = next((name for name in left if card.headline.metric in card.system(name).metrics), None)
    if obstacle := _distrust(card, left, leader, ruled_out):
        return Decision("untrusted", leader=leader, ruled_out=ruled_out, obstacle=obstacle)
    if leader is None:
        return Decision("none_left", ruled_out=ruled_out)
    if len(left) > 1:
        decision = _choose(card, pairs, left)
    else:
        decision = Decision("last_left", leader) if ruled_out else Decision("alone")
    if decision.pick and assumptions.max_bill is not None and bills[decision.pick].usd is None:
        decision = Decision("cost_unknown", finalists=[decision.pick])
    decision = replace(decision, leader=leader, ruled_out=ruled_out, favoured=decision.pick)
    if card.judge_standing == "trusted" or decision.ground == "alone":
        return decision
    return replace(decision, pick=None, awaits_judge=True)


def choices_in(card: Scorecard) -> list[System]:
    """Return the contenders and, where a reader really answered from it, sending the whole history."""
    read = card.disclosure.outcome_basis == "judge" and card.disclosure.reader is not None
    contenders = [system for system in card.ranked_systems if system.role == "contender"]
    return contenders + [system for system in card.systems if contenders and read and sends_history(system)]


def safety_fault(system: System) -> str | None:
    if system.leaks:
        return "served another user's memory in this run"
    failed = system.audit.failed if system.audit else []
    return next((f"{why} in its audit" for check, why in SAFETY_CHECKS.items() if check in failed), None)


def _over_a_limit(system: System, bill: MonthlyBill, assumptions: Assumptions) -> str | None:
    if bill.history and bill.history.overflows:
        return f"cannot fit {bill.history.messages:,.0f} messages in {bill.history.window:,} tokens"
    if (most := assumptions.max_bill) is not None and bill.known_usd > most:
        cost = "at least " * (bill.usd is None) + dollars(bill.known_usd)
        return f"costs {cost} a month, over your {dollars(most)}"
    if (longest := assumptions.max_latency) is not None:
        if (times := system.latency.get(system.own_phase)) is None:
            return "was not timed, so it cannot be held to your latency limit"
        if times.p95 > longest / 1000:
            return f"takes {seconds(times.p95)} at p95, over your {seconds(longest / 1000)}"
    return None


def _best_first(card: Scorecard, pairs: Pairs, systems: Sequence[System]) -> list[str]:
    """Order the choices. The ranking omits controls, so the whole history goes by its gap to the best."""
    names = [system.name for system in systems if system.role == "contender"]
    for name in (system.name for system in systems if system.role == "control"):
        gap = pairs.gap(name, names[0]) if names else None
        if not doubts(card, name) and (gap or not names):
            names.insert(0 if gap and gap.difference > 0 else len(names), name)
    return names


def _distrust(card: Scorecard, left: Sequence[str], leader: str | None, ruled_out: Mapping[str, str]) -> str:
    """Return why the scores cannot decide a pick, or "" if they can."""
    if fails_verification(card):
        return UNVERIFIED
    if card.run.state != "finished":
        return f"the run is not finished ({card.run.state})"
    if card.judge_standing == "fail":
        return JUDGE_FAILED
    if leader and (found := doubts(card, leader)):
        return listed(found)
    if card.disclosure.outcome_basis == "lexical":
        return "the scores are lexical matches, which miss every reworded answer"
    if unscored := [name for name in left if card.headline.metric not in card.system(name).metrics]:
        return f"{unscored[0]} has no score"
    if left and not card.headline.lower_is_better:
        scores = (card.system(name).metrics[card.headline.metric].value for name in left)
        if not any(scores):
            return NONE_LEFT_IS_RIGHT if ruled_out else "no system got any question right"
    return ""


def _choose(card: Scorecard, pairs: Pairs, left: Sequence[str]) -> Decision:
    """Pick the only unbeaten system, if there is one. A further system never restores a beaten one."""
    leader, *others = left
    near = [leader, *(n for n in others if pairs.nearly_as_good(n, leader) and not doubts(card, n))]
    best = [name for name in near if not any(pairs.beats(other, name) for other in near)] or near
    unsettled = [
        name
        for name in left
        if name not in near
        and not any(pairs.ahead(other, name) for other in left)
        and not any(pairs.beats(other, name) for other in best)
    ]
    if unsettled:
        return Decision("unsettled", rivals=unsettled, finalists=[*best, *unsettled])
    if len(best) > 1:
        unpriced = any(pairs.bills[name].usd is None for name in best)
        return Decision("cost_unknown" if unpriced else "tie", finalists=best)
    (pick,) = best
    for name in left:
        if name != pick and not pairs.ahead(pick, name) and pairs.beats(pick, name):
            return Decision("cost" if pairs.cheaper(pick, name) else "latency", pick, rivals=[name])
    if behind := [name for name in left if pairs.ahead(pick, name)]:
        return Decision("quality", pick, rivals=behind)
    return Decision("tie", finalists=near)
