"""Charts how long each system takes to write, search and answer."""

from membench.reports.model import Distribution, Scorecard
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    beside_row,
    duration_tick,
    figure,
    hover,
    label,
    labels_width,
    log_axis,
    row_height,
    rows_axis,
)
from membench.reports.render.charts.colours import system_colours, translucent
from membench.reports.wording import seconds

_PHASES = {
    "search": ("Search latency", "One search"),
    "answer": ("Answer latency", "One answer, unless it came from the cache"),
    "write": ("Write time", "Ingesting one whole conversation"),
}
_SHORTEST_S = 1e-6  # A logarithmic axis has no zero.


def latencies(card: Scorecard) -> list[Chart]:
    """Return a chart for each phase in which a contender was timed."""
    colours, charts = system_colours(card.systems), []
    for phase, (title, meaning) in _PHASES.items():
        # A control's search and write do no work, and would only stretch the axis.
        shown = [s for s in card.ranked_systems if s.role == "contender" or phase == "answer"]
        timed = {system.name: system.latency[phase] for system in shown if phase in system.latency}
        if not timed:
            continue
        low = max(min(times.p5 for times in timed.values()), _SHORTEST_S)
        high = max(low, *(times.p95 for times in timed.values()))
        drawn = figure(
            [part for row, name in enumerate(timed) for part in _box(row, name, timed[name], colours[name])],
            height=50 + row_height(timed) * len(timed),
            x=log_axis("", low / 2.3, high * 2.3, duration_tick),
            y=rows_axis([label(name) for name in timed]),
            right=150,
            annotations=[_reading(row, times) for row, times in enumerate(timed.values())],
        )
        note = f"{meaning}. Boxes hold the middle half and whiskers run from p5 to p95, on a log scale."
        charts.append(Chart(f"{title}, p50 / p95", note, drawn, least_width=labels_width(timed) + 420))
    return charts or [Chart("Latency", "Nothing was timed. Run a bake-off to measure speed.")]


def _box(row: int, name: str, times: Distribution, colour: str) -> list[Part]:
    quantiles = {"p5": times.p5, "p25": times.p25, "p50": times.p50, "p75": times.p75, "p95": times.p95}
    places = [max(value, _SHORTEST_S) for value in quantiles.values()]
    parts = ("lowerfence", "q1", "median", "q3", "upperfence")
    box = {
        "type": "box",
        "orientation": "h",
        "y": [row],
        "width": 0.55,
        "line": {"color": colour, "width": 2},
        "fillcolor": translucent(colour, 0.3),
        "hoverinfo": "skip",
        **{part: [place] for part, place in zip(parts, places, strict=True)},
    }
    lines = (f"{quantile}: {seconds(value)}" for quantile, value in quantiles.items())
    # A box's own tooltip would call p5 and p95 its minimum and maximum.
    tooltip = {"type": "scatter", "mode": "markers", "x": places, "y": [row] * len(places), "opacity": 0}
    return [box, tooltip | {"hoverinfo": "text", "hovertext": hover(name, *lines, f"n={times.n:,}")}]


def _reading(row: int, times: Distribution) -> Part:
    return beside_row(row, f"<b>{seconds(times.p50)}</b> / {seconds(times.p95)}")
