"""Charts the headline score against cost, latency and context size, with the Pareto front."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from membench.reports.costs import cost_per_thousand
from membench.reports.model import Estimate, Scorecard, System
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    axis_title,
    duration_tick,
    figure,
    hover,
    log_axis,
    percent_axis,
    plain,
)
from membench.reports.render.charts.colours import CONTROL, system_colours, translucent
from membench.reports.render.charts.labels import Point, point_labels
from membench.reports.wording import dollars, listed, seconds, with_n
from membench.scoring.metrics import metric

_LETTERS_IN_A_PLOT = 70  # With more in all the names, the dots are numbered and a legend names them.
_LOGARITHMIC_FROM = 8  # The axis is logarithmic once the largest amount is so many times the least.


class Resource(NamedTuple):
    """What a system spends (money, time or tokens), and how to show it on the x axis."""

    title: str
    axis: str
    of: Callable[[System], float | None]
    words: Callable[[float], str]
    tick: Callable[[float], str]
    if_unknown: str  # What to say if no system has this figure.


def _search_time(system: System) -> float | None:
    return system.latency["search"].p95 if "search" in system.latency else None


def _context_size(system: System) -> float | None:
    return system.context_tokens.mean if system.context_tokens else None


COST = Resource(
    "cost",
    "Cost per 1,000 questions, with ingestion",
    cost_per_thousand,
    dollars,
    lambda amount: f"${amount:,.2f}" if 0.1 <= amount < 10 else f"${amount:,g}",
    "No contender has a known cost above zero. Run with a priced reader model to compare costs.",
)
LATENCY = Resource(
    "search latency",
    "p95 search latency",
    _search_time,
    seconds,
    duration_tick,
    "No search was timed. That needs a run made here, with a system that retrieves.",
)
CONTEXT = Resource(
    "context size",
    "Mean context tokens",
    _context_size,
    "{:,.0f} tokens".format,
    "{:,.0f}".format,
    "No context was recorded. Add a system that retrieves, rather than answers by itself.",
)


def trade_offs(card: Scorecard) -> list[Chart]:
    return [_against(card, spent) for spent in (COST, LATENCY, CONTEXT)]


def pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Return the names, cheapest first, whose (amount, merit) no other matches in both and beats in one."""
    front = [
        name
        for name, own in points.items()
        if not any(other != own and other[0] <= own[0] and other[1] >= own[1] for other in points.values())
    ]
    return sorted(front, key=points.__getitem__)


def _against(card: Scorecard, spent: Resource) -> Chart:
    described = metric(card.headline.metric)
    title = f"{described.title} against {spent.title}"
    contenders = [
        s for s in card.ranked_systems if s.role == "contender" and card.headline.metric in s.metrics
    ]
    values = {s.name: amount for s in contenders if (amount := spent.of(s)) is not None}
    if not any(amount > 0 for amount in values.values()):
        return Chart(title, spent.if_unknown)
    scores = {name: card.system(name).metrics[card.headline.metric] for name in values}
    sign = -1 if described.lower_is_better else 1
    # As in the ranking, neither failing nor leaking earns a place.
    merits = {name: card.headline.failures_as_misses.get(name, scores[name].value) for name in values}
    front = pareto_front({n: (values[n], sign * merits[n]) for n in values if not card.system(n).leaks})
    colours = system_colours(card.systems)
    x, across = resource_axis(spent, min(values.values()), max(values.values()))
    low, high = min(s.low for s in scores.values()) - 0.03, max(s.high for s in scores.values()) + 0.03
    corners = [(values[name], scores[name].value) for name in front]
    corners += [(1.15 * max(values.values()), score) for _, score in corners[-1:]]

    def up(score: float) -> float:
        return (score - low) / (high - low)

    steps = {
        "type": "scatter",
        "mode": "lines",
        "x": [amount for amount, _ in corners],
        "y": [score for _, score in corners],
        "line": {"shape": "hv", "color": CONTROL, "dash": "dot", "width": 1.5},
        "hoverinfo": "skip",
    }
    dots = [
        _dot(amount, scores[name], colours[name], on_front=name in front)
        | {"hovertext": hover(name, with_n(scores[name]), f"{spent.axis}: {spent.words(amount)}")}
        for name, amount in values.items()
    ]
    crowded = sum(len(system.name) for system in contenders) > _LETTERS_IN_A_PLOT
    tags = {s.name: str(rank) if crowded else s.name for rank, s in enumerate(contenders, 1)}
    names = point_labels(
        [
            Point(tags[n], colours[n], across(values[n]), up(s.value), up(s.low), up(s.high))
            for n, s in scores.items()
        ],
        [(across(amount), up(score)) for amount, score in corners],
        narrow=crowded,
    )
    y = percent_axis(described.title, low, high)
    unbeaten = listed([f"no. {tags[name]}" if crowded else name for name in front]) or "none"
    note = f"Filled dots are the Pareto front, which no other system beats on both axes: {unbeaten}."
    if any(card.system(name).leaks or card.system(name).counts.error for name in values):
        note += " For the front, a system's own failures count as misses, and one that leaks is left off."
    if unknown := [system.name for system in contenders if system.name not in values]:
        note += f" Unknown, so left out: {listed(unknown)}."
    if spent is COST:
        note += " Costs are as if nothing had been cached."
    return Chart(
        title,
        note,
        figure([steps, *dots], height=350, x=x, y=y, annotations=names),
        legend=[(f"{tags[name]}. {name}", colours[name]) for name in values if crowded],
        least_width=420 * (len(values) > 3 and not crowded),
    )


def resource_axis(spent: Resource, least: float, most: float) -> tuple[Part, Callable[[float], float]]:
    """Return the axis, and a function that says how far across it an amount lies, from 0 to 1."""
    if least > 0 and most / least >= _LOGARITHMIC_FROM:
        room = (most / least) ** 0.12
        start, end = least / room, most * room
        axis = log_axis(f"{spent.axis} (log)", start, end, spent.tick)
        return axis, lambda amount: math.log(amount / start) / math.log(end / start)
    start, end = -0.04 * most, 1.2 * most
    power = 10.0 ** math.floor(math.log10(end / 5))
    step = next(size * power for size in (1, 2, 5, 10) if end / (size * power) <= 5)
    ticks = [step * number for number in range(int(end / step) + 1)]
    axis = {"title": axis_title(spent.axis), "range": [start, end], "showgrid": True, "tickvals": ticks}
    return axis | {"ticktext": [plain(spent.tick(t)) for t in ticks]}, lambda x: (x - start) / (end - start)


def _dot(amount: float, score: Estimate, colour: str, *, on_front: bool) -> Part:
    fill = translucent(colour, 1 if on_front else 0.15)
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [amount],
        "y": [score.value],
        "marker": {"size": 12, "color": fill, "line": {"color": colour, "width": 2}},
        "error_y": {
            "array": [score.high - score.value],
            "arrayminus": [score.value - score.low],
            "color": translucent(colour, 0.5),
            "thickness": 1.5,
            "width": 0,
        },
        "hoverinfo": "text",
    }
