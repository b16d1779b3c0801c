"""Derives the two costs that a scorecard shows: each system's, to compare by, and the whole run's."""

from membench.reports.model import Scorecard, System
from membench.reports.wording import dollars


def cost_per_thousand(system: System) -> float | None:
    """At list cost, so that neither a cache nor the order of systems changes it. None if unknown."""
    asked = system.counts.selected - system.counts.pending
    return None if system.list_cost_usd is None or not asked else 1000 * system.list_cost_usd / asked


def run_cost(card: Scorecard) -> str:
    """A sentence on what was spent. Empty for a comparison of runs, which spent nothing itself."""
    if card.disclosure.spec is None:
        return ""
    usage = [
        (phase, used)
        for system in card.systems
        for phase, used in system.usage.items()
        if not (card.run.ingested_by and phase == "ingest")
    ]
    spent = sum(used.known_cost_usd for _, used in usage)
    judging = sum(used.known_cost_usd for phase, used in usage if phase == "judge")
    share = f", of which {dollars(judging)} for judging" if judging else ""
    unsettled = ""
    if card.run.unsettled_usd:
        unsettled = (
            f" Up to {dollars(card.run.unsettled_usd)} more is unsettled, and counts against the budget."
        )
    if any(used.cost_usd is None for _, used in usage):
        if not spent:
            return f"This run's cost is unknown.{unsettled}"
        return f"This run spent at least {dollars(spent)}{share}. Part of its cost is unknown.{unsettled}"
    reused = " Cached replies were free." * any(used.cached_calls for _, used in usage)
    return f"This run spent {dollars(spent)}{share}.{reused}{unsettled}"
