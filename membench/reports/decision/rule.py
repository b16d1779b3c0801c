"""Picks a system by a fixed rule: trust, then safety, then quality, then cost, then latency."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from membench.reports.analysis.warnings import doubts
from membench.reports.audit_model import CheckName
from membench.reports.compare.conditions import fails_verification
from membench.reports.decision.bill import MonthlyBill
from membench.reports.model import Comparison, Scorecard, System
from membench.reports.wording import listed

SAFETY_CHECKS: dict[CheckName, str] = {
    "isolation": "leaks between users",
    "erase": "fails to erase",
    "forget": "fails to forget a session",
    "neighbours": "loses other users' memories on a delete",
}
CHEAPER_SHARE, CHEAPER_USD = 0.1, 1.0
FASTER_SHARE, FASTER_S, FEWEST_SEARCHES = 0.25, 0.01, 20
RULE = (
    "Nothing is picked from a run that is unfinished, fails verification or cannot be relied on. A system "
    "that leaks, or fails an audit of isolation or deletion, is ruled out. Of the rest, the best score is "
    "picked if its lead is real. A tie goes to the lowest monthly bill, if it is lower by "
    f"{CHEAPER_SHARE:.0%} and ${CHEAPER_USD:.0f} beyond sampling error, and then to the lowest search p95, "
    f"if it is lower by {FASTER_SHARE:.0%} and {1000 * FASTER_S:.0f} ms over {FEWEST_SEARCHES} or more "
    "searches whose middle halves do not overlap. An unknown never breaks a tie."
)

Ground = Literal[
    "untrusted",
    "none_left",
    "alone",
    "undecided",
    "cost_unknown",
    "tie",
    "last_left",
    "quality",
    "cost",
    "latency",
]


@dataclass(frozen=True)
class Decision:
    ground: Ground
    pick: str | None = None
    ruled_out: Mapping[str, str] = field(default_factory=dict)  # By name, why.
    tied: Sequence[str] = ()  # On quality, best score first.
    finalists: Sequence[str] = ()  # Those of `tied` that the next step could not tell apart.
    obstacle: str = ""  # Why it is untrusted or undecided.


def decide(card: Scorecard, bills: Mapping[str, MonthlyBill]) -> Decision:
    contenders = [system for system in card.ranked_systems if system.role == "contender"]
    ruled_out = {system.name: why for system in contenders if (why := safety_fault(system))}
    left = [system.name for system in contenders if system.name not in ruled_out]
    if obstacle := _distrust(card, left[:1]):
        return Decision("untrusted", None, ruled_out, obstacle=obstacle)
    if not left:
        return Decision("none_left", None, ruled_out)
    if unscored := [name for name in left if name not in card.headline.ranking]:
        return Decision("undecided", None, ruled_out, obstacle=f"{unscored[0]} has no score")
    if len(left) == 1:
        return Decision("last_left", left[0], ruled_out) if ruled_out else Decision("alone")

    pairs = [pair for pair in card.comparisons if pair.a in left and pair.b in left]
    beaten = {pair.b if pair.verdict == "a" else pair.a for pair in pairs if pair.verdict != "too_close"}
    leader, rivals = left[0], [name for name in left[1:] if name not in beaten]
    if obstacle := _open_question(leader, rivals, pairs, beaten):
        return Decision("undecided", None, ruled_out, obstacle=obstacle)
    if not rivals:
        return Decision("quality", leader, ruled_out)
    # A rival that nothing beats for sure may still be too unreliable to prefer for its price.
    tied = [leader, *(name for name in rivals if not _doubts_about(card, name))]
    if len(tied) == 1:
        obstacle = f"{leader} is not surely ahead of {rivals[0]}, whose result cannot be relied on"
        return Decision("undecided", None, ruled_out, obstacle=obstacle)
    return _break_tie(card, bills, tied, ruled_out)


def safety_fault(system: System) -> str | None:
    if system.leaks:
        return "served another user's memory in this run"
    failed = system.audit.failed if system.audit else []
    return next((f"{why} in its audit" for check, why in SAFETY_CHECKS.items() if check in failed), None)


def _distrust(card: Scorecard, leader: Sequence[str]) -> str:
    if fails_verification(card):
        return "the scorecard fails verification"
    if card.run.state != "finished":
        return f"the run is not finished ({card.run.state})"
    if found := [doubt for name in leader for doubt in _doubts_about(card, name)]:
        return listed(found)
    if card.disclosure.outcome_basis == "lexical":
        return "the scores are lexical matches, which miss every reworded answer"
    return ""


def _doubts_about(card: Scorecard, name: str) -> list[str]:
    """What would void the verdict if this system led."""
    as_leader = card.headline.model_copy(update={"ranking": [name]})
    return doubts(card.model_copy(update={"headline": as_leader}))


def _open_question(leader: str, rivals: Sequence[str], pairs: Sequence[Comparison], beaten: set[str]) -> str:
    """What is neither a lead nor a tie."""
    if leader in beaten:
        return f"{leader} has the best score, but trails a rival on the questions that they share"
    against = {pair.b if pair.a == leader else pair.a: pair for pair in pairs if leader in (pair.a, pair.b)}
    for name in rivals:
        if name not in against:
            return f"{leader} and {name} share no scored question"
        if against[name].withheld:
            return f"whether {leader} beats {name} depends on failed questions"
    return ""


def _break_tie(
    card: Scorecard, bills: Mapping[str, MonthlyBill], tied: list[str], ruled_out: Mapping[str, str]
) -> Decision:
    cheapest = _unbeaten(tied, lambda a, b: _cheaper(bills[a], bills[b]))
    if len(cheapest) == 1:
        return Decision("cost", cheapest[0], ruled_out, tied, cheapest)
    # Latency may decide only what cost is known to leave open.
    if any(bills[name].usd is None for name in cheapest):
        return Decision("cost_unknown", None, ruled_out, tied, cheapest)
    fastest = cheapest
    if timed_together(card):
        fastest = _unbeaten(cheapest, lambda a, b: _faster(card.system(a), card.system(b)))
    if len(fastest) == 1:
        return Decision("latency", fastest[0], ruled_out, tied, cheapest)
    return Decision("tie", None, ruled_out, tied, fastest)


def timed_together(card: Scorecard) -> bool:
    """The runs of a comparison may have had different machines and loads."""
    return card.disclosure.spec is not None


def _unbeaten(names: Sequence[str], beats: Callable[[str, str], bool]) -> list[str]:
    return [name for name in names if not any(beats(other, name) for other in names if other != name)]


def _cheaper(one: MonthlyBill, other: MonthlyBill) -> bool:
    """The known part of the other's bill is enough, since the rest can only add to it."""
    if one.usd is None:
        return False
    most, least = one.usd + one.error_usd, other.known_usd - other.error_usd
    return least - most >= max(CHEAPER_USD, CHEAPER_SHARE * least)


def _faster(one: System, other: System) -> bool:
    ours, theirs = one.latency.get("search"), other.latency.get("search")
    if ours is None or theirs is None or min(ours.n, theirs.n) < FEWEST_SEARCHES:
        return False
    return ours.p75 < theirs.p25 and theirs.p95 - ours.p95 >= max(FASTER_S, FASTER_SHARE * theirs.p95)
