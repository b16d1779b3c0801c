"""Derives the two costs that a scorecard shows: each system's, to compare by, and the whole run's."""

from membench.reports.model import PhaseUsage, Scorecard, System
from membench.reports.wording import dollars
from membench.store.tables import Job


def answered(system: System) -> int:
    """Count the questions that share a cost. Failed ones are left out, or failing would look cheap."""
    return system.counts.selected - system.counts.pending - system.counts.error


def per_thousand(system: System, usd: float | None) -> float | None:
    """Scale a cost of the system's whole run to 1,000 questions. None is unknown."""
    return None if usd is None or not answered(system) else 1000 * usd / answered(system)


def cost_per_thousand(system: System) -> float | None:
    """Return the list cost of 1,000 questions, which no cache or order of systems changes."""
    return per_thousand(system, system.list_cost_usd)


def metered_cost_per_thousand(system: System) -> float | None:
    """Return the cost of 1,000 questions in calls that membench made. None if one has no price."""
    costs = [None if used.unpriced_calls else priced_usd(used) for used in _own_usage(system)]
    return None if None in costs else per_thousand(system, sum(filter(None, costs)))


def least_cost_per_thousand(system: System) -> float:
    """Return the cost of 1,000 questions, counting only the calls whose price is known."""
    known = sum(priced_usd(used) or used.known_cost_usd for used in _own_usage(system))
    return per_thousand(system, known) or 0.0


def _own_usage(system: System) -> list[PhaseUsage]:
    return [used for phase, used in system.usage.items() if phase != "judge"]


def settings_searched(card: Scorecard) -> int:
    """Count the sweep settings whose searches this run paid for. Before 0.3, the first paid for all."""
    further = ((card.disclosure.spec or {}).get(name) for name in ("sweep_k", "sweep_context_tokens"))
    return 1 + _books_sweeps_together(card) * sum(len(each) for each in further if isinstance(each, list))


def searches_booked_elsewhere(card: Scorecard) -> bool:
    """Say whether the first run of a sweep from before 0.3 paid for this run's searches."""
    later = card.run.ingested_by and not (card.disclosure.spec or {}).get("eval_only")
    return bool(later) and _books_sweeps_together(card)


def _books_sweeps_together(card: Scorecard) -> bool:
    return card.disclosure.membench_version.startswith(("0.1.", "0.2."))


def search_usage(system: System) -> PhaseUsage:
    """Return the model calls that the system itself made while it handled questions."""
    return system.usage.get(system.own_phase, PhaseUsage())


def priced_usd(used: PhaseUsage) -> float | None:
    """Return the list cost of the calls that were metered and have a price. None is unknown."""
    for cost in (None if used.hidden else used.list_cost_usd, used.metered_list_usd):
        if cost is not None:
            return cost
    return None if used.cached_calls else used.known_cost_usd


def spent_by(job: Job) -> str:
    """Word what a job has spent, with what it may have spent on calls whose cost was never learnt."""
    spent = dollars(job.spent_usd)
    if job.unpriced_calls:
        spent = f"over {spent}" if job.spent_usd else "unknown"
    return f"{spent}, and up to {dollars(job.unsettled_usd)} unsettled" if job.unsettled_usd else spent


def shared_usd(card: Scorecard) -> float:
    """Return the known cost of checking judges and repairing golds. It is part of no system's cost."""
    checks = [each.check for each in card.disclosure.judges if each.check]
    costs = [each.cost_usd for each in checks] + [edit.cost_usd for edit in card.disclosure.gold_edits]
    return sum(filter(None, costs)) + card.run.discarded_checks_usd


def run_cost(card: Scorecard) -> str:
    """Word what the run spent. The text is empty for a comparison of runs, which spent nothing itself."""
    if card.disclosure.spec is None:
        return ""
    usage = [
        (phase, used)
        for system in card.systems
        for phase, used in system.usage.items()
        if not (card.run.ingested_by and phase == "ingest")
    ]
    shared = shared_usd(card)
    spent = sum(used.known_cost_usd for _, used in usage) + shared
    judging = sum(used.known_cost_usd for phase, used in usage if phase == "judge") + shared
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
