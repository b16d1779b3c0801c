"""Words the one-page brief: what to pick and why, and what would change that. Every format shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from membench.reports.analysis.passes import across_passes
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.bill import MonthlyBill
from membench.reports.decision.rule import RULE, SAFETY_CHECKS, Decision, decide, timed_together
from membench.reports.model import Scorecard, System
from membench.reports.names import shortened
from membench.reports.render import sections
from membench.reports.render.bill import amount, bills_of, traffic
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, counted, dollars, listed, percent, points, seconds, with_interval
from membench.scoring.metrics import metric

BADLY, FEWEST_QUESTIONS = 0.5, 5
# What fits one printed page.
_MOST_ROWS, _MOST_CATEGORIES, _LONGEST_NAME = 10, 4, 49


@dataclass(frozen=True)
class Brief:
    decision: Decision
    bills: Mapping[str, MonthlyBill]
    pick: str
    why: str
    table: Table
    weak: str
    changes: Sequence[str]
    traffic: str
    rule: str = RULE

    @property
    def parts(self) -> dict[str, Sequence[str]]:
        """What follows the table, by heading."""
        return {
            "Where all did badly": [self.weak],
            "What would change the decision": self.changes,
            "The rule": [self.rule],
        }


def brief_of(card: Scorecard, assumptions: Assumptions | None = None) -> Brief:
    assumptions = assumptions or Assumptions()
    bills = bills_of(card, assumptions)
    decision = decide(card, bills)
    pick, why = _conclusion(card, decision, bills)
    return Brief(
        decision,
        bills,
        pick={"smoke": "Demo only, not advice. ", "partial": "Partial run. "}.get(card.coverage, "") + pick,
        why=" ".join(filter(None, [why, _ruled_out(decision)])),
        table=_table(card, decision, bills, traffic(assumptions, bills)),
        weak=_weak_categories(card),
        changes=list(_changes(card, decision, bills)) or ["Another contender, or a new version of one."],
        traffic=traffic(assumptions, bills),
    )


def audit_summary(system: System) -> str:
    """It has passed only if every safety check has, but for the optional `forget`."""
    if system.audit is None:
        return "not audited"
    if system.audit.failed:
        return f"fails {', '.join(system.audit.failed)}"
    unproven = _unproven(system)
    return f"{', '.join(unproven)} not verified" if unproven else "passed"


def _unproven(system: System) -> list[str]:
    checks = system.audit.checks if system.audit else {}
    passed = {name for name, check in checks.items() if check.result == "pass"}
    return [name for name in SAFETY_CHECKS if name not in passed and name != "forget"]


def _conclusion(card: Scorecard, decision: Decision, bills: Mapping[str, MonthlyBill]) -> tuple[str, str]:
    name, finalists = decision.pick or "", decision.finalists
    verb = "The rule would pick" if card.coverage == "smoke" else "Pick"
    pick = f"{verb} {_short(name)}."
    tie = _tie(card, decision)
    match decision.ground:
        case "untrusted" | "undecided":
            return "No pick.", f"The reason: {shortened(decision.obstacle, 300)}."
        case "none_left":
            return "No pick.", "No contender is left." if decision.ruled_out else "The run has only controls."
        case "alone":
            return "No pick.", "There is only one contender, so there is nothing to choose between."
        case "last_left":
            return pick, "It is the only contender that is not ruled out."
        case "quality":
            rivals = "every rival that is not ruled out" if decision.ruled_out else "every rival"
            if _beats_every_rival(card, decision):
                return pick, f"It has the best score, and is ahead of {rivals} by more than chance."
            return pick, f"It has the best score, and {rivals} is surely behind it or behind another."
        case "cost":
            rival = min((n for n in decision.tied if n != name), key=lambda n: bills[n].known_usd)
            theirs = "at least " * (bills[rival].usd is None) + dollars(bills[rival].known_usd)
            against = f"{amount(bills[name])} a month, against {theirs} for {_short(rival)}"
            return pick, f"{tie} {_short(name)} is the cheapest: {against}."
        case "latency":
            rival = min((n for n in finalists if n != name), key=lambda n: _p95(card, n))
            against = f"{seconds(_p95(card, name))}, against {seconds(_p95(card, rival))} for {_short(rival)}"
            return pick, f"{tie} Cost does not settle it, and {_short(name)} is the fastest: p95 {against}."
        case "cost_unknown":
            unknown = [each for each in finalists if bills[each].usd is None]
            return "No pick yet.", f"{tie} Cost would decide, but is unknown for {_few(unknown)}."
        case "tie":
            why = "Neither cost nor latency clearly separates"
            if not timed_together(card):
                why = "Latencies of separate runs do not compare, and cost does not clearly separate"
            verdict = f"A tie between {_few(finalists)}."
            if len(finalists) == len(decision.tied):
                return verdict, f"Quality is a tie. {why} them."
            return verdict, f"{tie} {why} {_few(finalists)}."


def _beats_every_rival(card: Scorecard, decision: Decision) -> bool:
    own = (pair for pair in card.comparisons if pair.a == decision.pick and pair.b not in decision.ruled_out)
    return all(pair.verdict == "a" for pair in own)


def _tie(card: Scorecard, decision: Decision) -> str:
    """A pick whose score is not the best is shown beside the best."""
    tie = f"Quality is a tie between {_few(decision.tied)}"
    if decision.pick not in decision.tied[1:]:
        return f"{tie}."
    names = (decision.pick or "", decision.tied[0])
    own, best = (percent(card.system(name).metrics[card.headline.metric].value) for name in names)
    return (
        f"{tie}." if own == best else f"{tie}: the pick's {own} is not surely worse than the leader's {best}."
    )


def _ruled_out(decision: Decision) -> str:
    reasons = [f"{_short(name)} {why}" for name, why in decision.ruled_out.items()]
    if len(reasons) > 2:
        return f"Ruled out for leaks or failed deletion: {_few(list(decision.ruled_out))}."
    return f"Ruled out: {'; '.join(reasons)}." if reasons else ""


def _table(card: Scorecard, decision: Decision, bills: Mapping[str, MonthlyBill], basis: str) -> Table:
    name = card.headline.metric
    contenders = [system for system in card.ranked_systems if system.role == "contender"]
    shown = sorted(contenders, key=lambda system: system.name != decision.pick)[:_MOST_ROWS]
    rows = [
        [
            _short(system.name),
            standing(decision, system),
            with_interval(system.metrics.get(name)),
            amount(bills[system.name]),
            seconds(system.latency["search"].p95) if "search" in system.latency else ABSENT,
            audit_summary(system),
        ]
        for system in shown
    ]
    notes = [f"Brackets hold 95% intervals. {basis}"]
    if more := len(contenders) - len(shown):
        notes.append(f"The results hold {counted(more, 'more contender')}.")
    controls = [
        f"{_short(system.name)} {percent(system.metrics[name].value)}"
        for system in card.ranked_systems
        if system.role == "control" and name in system.metrics
    ]
    if controls:
        notes.append(f"Controls, which are never picked: {', '.join(controls[:4])}.")
    score = metric(name).title + ", lower is better" * card.headline.lower_is_better
    return Table("At a glance", ["System", "Standing", score, "A month", "Search p95", "Audit"], rows, notes)


def standing(decision: Decision, system: System) -> str:
    if system.name in decision.ruled_out:
        return "ruled out"
    return "pick" if system.name == decision.pick else "tied" if system.name in decision.tied else ABSENT


def _weak_categories(card: Scorecard) -> str:
    """Those in which even the best contender scored under half."""
    name, lower = card.headline.metric, card.headline.lower_is_better
    contenders = [system for system in card.systems if system.role == "contender"]
    best = {}
    for category in sections.categories_of(card):
        parts = (system.categories.get(category) for system in contenders)
        scores = [part.metrics[name] for part in parts if part and name in part.metrics]
        if scores and max(score.n for score in scores) >= FEWEST_QUESTIONS * card.disclosure.repeats:
            best[category] = (min if lower else max)(score.value for score in scores)
    if not best:
        return f"No category has the {FEWEST_QUESTIONS} scored questions that it takes to tell."
    weak = [each for each in best if (best[each] > BADLY if lower else best[each] < BADLY)]
    if not weak:
        return (
            f"None: in every category with {FEWEST_QUESTIONS} or more questions, a contender gets half right."
        )
    weak.sort(key=best.__getitem__, reverse=lower)
    shown = [f"{_short(each)} (at best {percent(best[each])})" for each in weak[:_MOST_CATEGORIES]]
    more = [f"{len(weak) - len(shown):,} more"] * (len(weak) > len(shown))
    return f"Every contender did badly in {listed(shown + more)}."


def _changes(card: Scorecard, decision: Decision, bills: Mapping[str, MonthlyBill]) -> Iterator[str]:
    if decision.ground in ("untrusted", "undecided"):
        yield f"A run that can be relied on: {_remedy(card, decision)}"
    if decision.ground in ("alone", "none_left", "last_left"):
        yield "Another contender in the run."
    if card.coverage == "smoke":
        yield "A real benchmark, or your own data: the demo shows only that things work."
    elif card.coverage == "partial" and card.disclosure.narrowed and decision.ground != "untrusted":
        yield "The whole benchmark: this run covers only a part of it."
    if decision.tied:
        yield _more_data(card, decision)
    if unknown := [name for name in decision.finalists if bills[name].usd is None]:
        yield f"The bill of {_few(unknown)}, which needs {listed(bills[unknown[0]].lacks)}."
    elif decision.tied:
        yield "Your own traffic, plans and server costs, since cost breaks the tie."
    if decision.ground == "quality":
        yield from _cheaper_rival(card, decision, bills)
    wanted = [decision.pick] if decision.pick else decision.finalists
    if unaudited := [name for name in wanted if _unproven(card.system(name))]:
        yield f"A failed audit: isolation and deletion are not proven for {_few(unaudited)}."
    if decision.ruled_out:
        yield f"A fix to {_few(list(decision.ruled_out))}, shown by a new audit and a run without leaks."
    if across_passes(card).tone == "warning":
        yield "The choice of judge: the judging passes disagree."
    elif card.disclosure.outcome_basis == "evidence":
        yield "A reader and a judge: this run scores what was retrieved, not the answers."
    if card.coverage == "complete" and card.disclosure.dataset.pinned:
        yield "Your own data, if it is unlike this benchmark's."


def _remedy(card: Scorecard, decision: Decision) -> str:
    if "verification" in decision.obstacle:
        return "ask for the file as it was exported, or repeat the run."
    if card.run.state != "finished" or any(s.counts.error + s.counts.unjudged for s in card.systems):
        return "resume this one, to finish it and retry what failed."
    if card.disclosure.outcome_basis == "lexical":
        return "add a reader and a judge."
    return "see the warnings."


def _more_data(card: Scorecard, decision: Decision) -> str:
    """With the most quality that the tie could hide."""
    chosen, sign = decision.pick or decision.finalists[-1], -1 if card.headline.lower_is_better else 1
    gaps = [
        (max(side * sign * pair.low, side * sign * pair.high), rival)
        for pair in card.comparisons
        for side, rival, own in ((1, pair.a, pair.b), (-1, pair.b, pair.a))
        if own == chosen and rival in decision.tied
    ]
    gap, rival = max(gaps, default=(0.0, ""))
    if gap <= 0:
        return "More conversations, which could turn the tie into a lead."
    return (
        f"More conversations: {_short(rival)} could be up to {points(gap)} points better than "
        f"{_short(chosen)} (95% interval)."
    )


def _cheaper_rival(card: Scorecard, decision: Decision, bills: Mapping[str, MonthlyBill]) -> Iterator[str]:
    own = bills[decision.pick or ""]
    if own.usd is None:
        yield f"A bill that you cannot afford: this one needs {listed(own.lacks)}."
    for pair in card.comparisons:
        cost = bills[pair.b].usd if pair.a == decision.pick and pair.b not in decision.ruled_out else None
        if cost is not None and own.known_usd - cost >= 1:
            saving = "at least " * (own.usd is None) + dollars(own.known_usd - cost)
            loss = points(abs(pair.difference))
            yield f"A tight budget: {_short(pair.b)} saves {saving} a month, and is {loss} points worse."
            return


def _p95(card: Scorecard, name: str) -> float:
    return card.system(name).latency["search"].p95


def _short(name: str) -> str:
    return shortened(name, _LONGEST_NAME)


def _few(names: Sequence[str]) -> str:
    shown = [_short(name) for name in names]
    return listed(shown if len(shown) <= 3 else [*shown[:2], f"{len(shown) - 2} others"])


def as_data(card: Scorecard, assumptions: Assumptions) -> dict[str, Any]:
    """The decision and each bill, for JSON. An unknown is null."""
    brief = brief_of(card, assumptions)
    bills = {
        name: {
            "usd": bill.usd,
            "known_usd": bill.known_usd,
            "fee_usd": bill.fee_usd,
            **{part: asdict(line) | {"usd": line.usd} for part, line in bill.lines.items()},
        }
        for name, bill in brief.bills.items()
    }
    return {
        "run": card.run.id,
        "coverage": card.coverage,
        "decision": asdict(brief.decision) | {"sentence": f"{brief.pick} {brief.why}", "rule": brief.rule},
        "assumptions": assumptions.model_dump(),
        "bills": bills,
    }
