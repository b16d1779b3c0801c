"""Charts an audit's curves: against the size of the history, and against the request rate."""

from collections.abc import Callable, Mapping, Sequence

from membench.reports.audit_model import SystemAudit
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    axis_title,
    curve,
    duration_tick,
    figure,
    log_axis,
    percent_axis,
)
from membench.reports.render.charts.colours import system_colours
from membench.reports.wording import percent, seconds
from membench.store.plan import SystemPlan

Curves = Mapping[str, Sequence[tuple[float, float]]]
_SHORTEST_S = 1e-5  # A logarithmic axis has no zero.
_TURNS = "Turns in the history"


def audit_charts(systems: Sequence[SystemAudit]) -> list[Chart]:
    """Return the charts of the growth and load checks, for those of the two that were run."""
    colours = system_colours(SystemPlan(name=system.name, adapter=system.adapter) for system in systems)
    grown = {s.name: c.curve for s in systems if (c := s.checks.get("growth")) and c.curve}
    loaded = {s.name: c.steps for s in systems if (c := s.checks.get("load")) and c.steps}

    def chart(title: str, note: str, curves: Curves, x: str, y: Part, words: Callable[[float], str]) -> Chart:
        xs = [point[0] for points in curves.values() for point in points]
        lines = [
            curve(at, name, colours[name], [(a, b, f"{words(b)}. {x}: {a:,g}") for a, b in points])
            for at, (name, points) in enumerate(curves.items())
        ]
        drawn = figure(lines, height=260, x=log_axis(x, min(xs) / 1.3, max(xs) * 1.3, "{:,g}".format), y=y)
        return Chart(title, note, drawn, [(name, colours[name]) for name in curves])

    charts = []
    if grown:
        recall = {name: [(p.turns, p.recall) for p in its] for name, its in grown.items()}
        tokens = {name: [(p.turns, p.context_tokens) for p in its] for name, its in grown.items()}
        times = {name: [(p.turns, max(p.p50_s, _SHORTEST_S)) for p in its] for name, its in grown.items()}
        from_zero = {"title": axis_title("Tokens"), "rangemode": "tozero", "showgrid": True}
        found = percent_axis("Facts found", -0.03, 1.05)
        charts += [
            chart("Recall as history grows", "The same ten facts each time.", recall, _TURNS, found, percent),
            chart("Context as history grows", "Mean size.", tokens, _TURNS, from_zero, "{:,.0f}".format),
            chart("Latency as history grows", "The median search.", times, _TURNS, _time(times), seconds),
        ]
    if loaded:
        p95 = {n: [(s.rate, max(s.p95_s or 0, _SHORTEST_S)) for s in steps] for n, steps in loaded.items()}
        note = "The 95th percentile, timed from when each search was due, so that queueing counts."
        charts.append(chart("Latency under load", note, p95, "Searches a second", _time(p95), seconds))
    return charts


def _time(curves: Curves) -> Part:
    values = [point[1] for points in curves.values() for point in points]
    return log_axis("Time", min(values) / 2, max(values) * 2, duration_tick)
