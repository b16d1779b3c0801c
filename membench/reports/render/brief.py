"""Words the one-page brief: one headline, one reason and one next step. Every format shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from membench.reports.analysis.passes import across_passes
from membench.reports.analysis.warnings import JUDGE_AGAIN
from membench.reports.decision.assumptions import Assumptions
from membench.reports.decision.bill import MonthlyBill
from membench.reports.decision.next_step import NextStep, next_step, unproven_checks
from membench.reports.decision.pairs import Pairs
from membench.reports.decision.rule import Decision, choices_in, decide
from membench.reports.model import Reproduction, Scorecard, System
from membench.reports.names import few
from membench.reports.render import sections
from membench.reports.render.bill import amount, bills_of, traffic
from membench.reports.render.conclusion import Conclusion
from membench.reports.render.sections import Table
from membench.reports.wording import (
    ABSENT,
    category_name,
    counted,
    dollars,
    listed,
    percent,
    points,
    seconds,
    with_interval,
)
from membench.scoring.metrics import metric

BADLY, FEWEST_QUESTIONS = 0.5, 5
_UNTRUSTED = "These scores are too unreliable to tell."
# What fits one printed page.
_MOST_ROWS, _MOST_CATEGORIES = 10, 4


@dataclass(frozen=True)
class Brief:
    decision: Decision
    bills: Mapping[str, MonthlyBill]
    headline: str
    why: str
    step: NextStep
    table: Table
    weak: str
    changes: Sequence[str]
    traffic: str
    rule: str
    reproductions: Sequence[Reproduction]
    warnings: Sequence[str]  # The scorecard's, less any that the reason and the next step already give.

    @property
    def parts(self) -> dict[str, Sequence[str]]:
        """What follows the table, by heading. Unreliable scores give no findings, only the rule."""
        findings = {"Where all did badly": [self.weak], "What would change the decision": self.changes}
        return ({} if self.decision.ground == "untrusted" else findings) | {"The rule": [self.rule]}


def brief_of(card: Scorecard, assumptions: Assumptions | None = None, *, stored: bool = True) -> Brief:
    """Write a scorecard's brief. `stored` is false for one that has no run in this home folder."""
    assumptions = assumptions or Assumptions()
    bills = bills_of(card, assumptions)
    decision, pairs = decide(card, bills, assumptions), Pairs(card, bills, assumptions)
    conclusion = Conclusion(card, decision, pairs)
    step = next_step(card, decision, pairs, stored=stored)
    return Brief(
        decision,
        bills,
        headline=conclusion.headline(),
        why=conclusion.reason(),
        step=step,
        table=_table(card, decision, bills, traffic(assumptions, bills)),
        weak=_UNTRUSTED if decision.ground == "untrusted" else _weak_categories(card),
        changes=list(_changes(card, decision, pairs)) or ["Another contender, or a new version of one."],
        traffic=traffic(assumptions, bills),
        rule=conclusion.rule(),
        reproductions=card.reproductions,
        warnings=[
            each for each in card.warnings if not (step.kind == "change_judge" and each.endswith(JUDGE_AGAIN))
        ],
    )


def audit_summary(system: System) -> str:
    if system.audit is None:
        return "not audited"
    if system.audit.failed:
        return f"fails {', '.join(system.audit.failed)}"
    unproven = unproven_checks(system)
    return f"{', '.join(unproven)} not verified" if unproven else "passed"


def _table(card: Scorecard, decision: Decision, bills: Mapping[str, MonthlyBill], basis: str) -> Table:
    name = card.headline.metric
    contenders = choices_in(card)
    first = decision.pick or decision.leader
    shown = sorted(contenders, key=lambda system: system.name != first)[:_MOST_ROWS]
    rows = [
        [
            few([system.name]),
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
        f"{few([system.name])} {percent(system.metrics[name].value)}"
        for system in card.ranked_systems
        if system not in contenders and name in system.metrics
    ]
    if controls:
        notes.append(f"References, which are never picked: {', '.join(controls[:4])}.")
    score = metric(name).title + ", lower is better" * card.headline.lower_is_better
    return Table("At a glance", ["System", "Standing", score, "A month", "Search p95", "Audit"], rows, notes)


def standing(decision: Decision, system: System) -> str:
    if system.name in decision.ruled_out:
        return "ruled out"
    if system.name in decision.finalists:
        return "tied" if decision.ground == "tie" else "in the running"
    return "pick" if system.name == decision.pick else ABSENT


def _weak_categories(card: Scorecard) -> str:
    """Name the categories in which even the best contender scored under half."""
    name, lower = card.headline.metric, card.headline.lower_is_better
    best = {}
    for category in sections.categories_of(card):
        parts = (system.categories.get(category) for system in card.contenders)
        scores = [part.metrics[name] for part in parts if part and name in part.metrics]
        if scores and max(score.n for score in scores) >= FEWEST_QUESTIONS * card.disclosure.repeats:
            best[category] = (min if lower else max)(score.value for score in scores)
    if not best:
        return f"No category has the {FEWEST_QUESTIONS} scored questions that it takes to tell."
    weak = [each for each in best if (best[each] > BADLY if lower else best[each] < BADLY)]
    if not weak:
        return (
            f"Nowhere: each category of {FEWEST_QUESTIONS} or more questions has a contender with "
            "at least half right."
        )
    weak.sort(key=best.__getitem__, reverse=lower)
    shown = [
        f"{few([category_name(each)])} (at best {percent(best[each])})" for each in weak[:_MOST_CATEGORIES]
    ]
    more = [f"{len(weak) - len(shown):,} more"] * (len(weak) > len(shown))
    return f"Every contender did badly in {listed(shown + more)}."


def _changes(card: Scorecard, decision: Decision, pairs: Pairs) -> Iterator[str]:
    """Yield what could change the decision, other than the next step."""
    if decision.ground == "untrusted":
        yield "Scores that can be relied on."
        return
    if decision.ground in ("cost", "latency", "tie"):
        yield "Your own traffic, plans and server costs, or a lower tolerance."
    if decision.ground == "quality" and decision.pick:
        yield from _cheaper_rival(decision.pick, decision.rivals, pairs)
    if decision.pick and (history := pairs.bills[decision.pick].history):
        yield (
            f"Longer histories: the bill is for {history.messages:,.0f} messages a user and grows with them, "
            f"and the score is for about {history.measured_messages:,.0f}."
        )
    if decision.ruled_out:
        yield f"A fix to {few(list(decision.ruled_out))}, or wider limits, so that it is not ruled out."
    if across_passes(card).tone == "warning":
        yield "The choice of judge: the judges disagree."
    if card.disclosure.dataset.pinned:
        yield "Your own data, if it is unlike this benchmark's."


def _cheaper_rival(pick: str, rivals: Sequence[str], pairs: Pairs) -> Iterator[str]:
    own = pairs.bills[pick]
    if own.usd is None:
        yield f"A bill that you cannot afford: this one needs {listed(own.lacks)}."
    for name in rivals:
        if pairs.cheaper(name, pick) and (lead := pairs.gap(pick, name)):
            saving = "at least " * (own.usd is None) + dollars(own.known_usd - pairs.bills[name].known_usd)
            loss = points(lead.difference)
            yield f"A tight budget: {few([name])} saves {saving} a month, and is {loss} points worse."
            return


def as_data(card: Scorecard, assumptions: Assumptions, *, stored: bool) -> dict[str, Any]:
    """Return the decision and each bill as JSON data, with null for what is unknown."""
    brief = brief_of(card, assumptions, stored=stored)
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
        "decision": asdict(brief.decision)
        | {"sentence": f"{brief.headline} {brief.why}", "next_step": asdict(brief.step), "rule": brief.rule},
        "assumptions": assumptions.model_dump(),
        "bills": bills,
    }
