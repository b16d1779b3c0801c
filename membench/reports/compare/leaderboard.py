"""Ranks several runs for a leaderboard, on which a system that they share appears once."""

from collections.abc import Hashable, Sequence

from membench.reports.compare.combine import combine, without_extended
from membench.reports.compare.conditions import mismatches
from membench.reports.compare.sources import FAILS_VERIFICATION
from membench.reports.scorecard import Report
from membench.store.plan import SystemPlan


def leaderboard(reports: Sequence[Report]) -> Report:
    """Combine the runs, keeping the first copy of a system unless its results differ between them."""
    cards = [report.card for report in reports]
    if mismatches(cards) or any(card.disclosure.race for card in cards):
        return combine(reports)  # It refuses and says why, unless they are one run and its repeats.
    reports = without_extended(reports)
    seen: set[Hashable] = set()
    distinct = []
    for report in reports:
        identities = [_identity(report, at) for at in range(len(report.card.systems))]
        doubtful = any(text.startswith(FAILS_VERIFICATION) for text in report.card.warnings)
        firsts = [at for at, identity in enumerate(identities) if identities.index(identity) == at]
        if new := [at for at in firsts if doubtful or identities[at] not in seen]:
            distinct.append(report.only_systems(new))
        if not doubtful:
            seen.update(identities)
    return combine(distinct, by_run_name=True)


def _identity(report: Report, at: int) -> Hashable:
    """Return what makes two entries the same: their settings and, for a contender, every result."""
    system, rows = report.card.systems[at], report.rows
    # One system is named differently where it has a label, or entered a run beside a variant of itself.
    settings = repr(system.model_dump(include=set(SystemPlan.model_fields) - {"name"}))
    if system.role == "control":
        return system.name, settings
    own = rows.of_system[at]
    ids = [rows.recorded.questions[number].id for number in rows.recorded["question"][own].tolist()]
    scores = map(repr, rows.metrics[rows.headline][own].tolist())
    outcomes, faults = rows.outcome[own].tolist(), rows.at_fault[own].tolist()
    return settings, tuple(sorted(zip(ids, outcomes, scores, faults, strict=True)))
