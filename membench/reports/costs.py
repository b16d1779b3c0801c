"""Derives the two costs that a scorecard shows: each system's, to compare by, and the whole run's."""

from membench.reports.model import PhaseUsage, Scorecard, System
from membench.reports.wording import dollars


def cost_per_thousand(system: System) -> float | None:
    """At list cost, so that neither a cache nor the order of systems changes it. None if unknown."""
    asked = system.counts.selected - system.counts.pending
    return None if system.list_cost_usd is None or not asked else 1000 * system.list_cost_usd / asked


def metered_cost_per_thousand(system: System) -> float | None:
    """The same for only the calls that membench made. None if one of them has no price."""
    own = [used for phase, used in system.usage.items() if phase != "judge"]
    costs = [None if used.unpriced_calls else priced_usd(used) for used in own]
    asked = system.counts.selected - system.counts.pending
    return None if None in costs or not asked else 1000 * sum(filter(None, costs)) / asked


def settings_searched(card: Scorecard) -> int:
    """How many settings' searches a run is charged with. A sweep's first run pays for them all."""
    further = ((card.disclosure.spec or {}).get(name) for name in ("sweep_k", "sweep_context_tokens"))
    return 1 + sum(len(values) for values in further if isinstance(values, list))


def search_usage(system: System) -> PhaseUsage:
    """The system's own calls at question time."""
    return system.usage.get("answer" if system.answers_itself else "search", PhaseUsage())


def priced_usd(used: PhaseUsage) -> float | None:
    """The list cost of the calls that were metered and have a price."""
    for cost in (None if used.hidden else used.list_cost_usd, used.metered_list_usd):
        if cost is not None:
            return cost
    return None if used.cached_calls else used.known_cost_usd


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
