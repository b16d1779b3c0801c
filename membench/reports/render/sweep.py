"""Lays out a sweep as a table, and says which setting to choose for each system."""

from collections.abc import Iterator

from membench.reports.compare.sweep import Sweep, SweepPoint, SweptSystem
from membench.reports.names import short_names
from membench.reports.render import sections
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, dollars, percent, points, with_interval
from membench.scoring.metrics import metric

CAVEAT = (
    "Settings were picked on these questions, which flatters them. "
    "Confirm a pick on other questions before you publish its score."
)
_STANDINGS = {
    "best": "Best",
    "close": "Cannot be told from the best",
    "worse": "Worse",
    "incomplete": "Left out: incomplete",
    "leaked": "Left out: leaked",
    "unscored": "Left out: no score",
}


def names(sweep: Sweep) -> dict[str, str]:
    return short_names(system.name for system in sweep.cards[0].systems)


def table(sweep: Sweep) -> Table:
    short = names(sweep)
    rows = [
        [
            short[system.name],
            point.setting,
            with_interval(point.score),
            ABSENT if point.context_tokens is None else f"{point.context_tokens:,.0f}",
            dollars(point.cost),
            _gain(point),
            _standing(system, point),
            point.run_id,
        ]
        for system in sweep.systems
        for point in system.points
    ]
    columns = [
        *("System", "Setting", metric(sweep.metric).title, "Context tokens", "Cost per 1,000"),
        *("Against the best", "Verdict", "Run"),
    ]
    notes = [
        f"Cost per 1,000: {sections.COST_MEANING}",
        "Against the best: The paired difference in points, with its 95% interval. "
        "Verdicts allow for testing several settings.",
        "A system's own failures count as misses.",
        *dict.fromkeys(map(sections.stamp, sweep.cards)),
    ]
    return Table("Settings compared", columns, rows, notes)


def _gain(point: SweepPoint) -> str:
    gain = point.gain
    return f"{100 * gain.value:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})" if gain else ABSENT


def _standing(system: SweptSystem, point: SweepPoint) -> str:
    if system.best is None and point.standing == "close":
        return ABSENT
    return _STANDINGS[point.standing] + " (picked)" * (point is system.pick)


def picks(sweep: Sweep) -> Iterator[str]:
    """Yield a sentence for each system that says which setting to choose."""
    short = names(sweep)
    for system in sweep.systems:
        name, pick, best = short[system.name], system.pick, system.best
        if not (pick and pick.score and best and best.score):
            why = sweep.obstacle or "fewer than two settings have a complete result without a leak"
            yield f"{name}: no pick, since {why}."
            continue
        cheapest = "the cheapest setting" + " by context tokens" * (not system.by_cost)
        chosen = f"{name}: {pick.setting} ({percent(pick.score.value)})"
        if pick.gain:
            yield (
                f"{chosen} is {cheapest} that cannot be told from the best, {best.setting} "
                f"({percent(best.score.value)}). It may be up to {points(-pick.gain.low)} points worse."
            )
        else:
            yield f"{chosen} scores best, and is {cheapest} that is not surely worse."
