"""Charts a sweep: each system's score against its context tokens and, where it is known, its cost."""

from collections.abc import Callable

from membench.reports.compare.sweep import Sweep, SweepPoint, SweptSystem
from membench.reports.render.charts.chart import Chart, Part, figure, hover, percent_axis, plain
from membench.reports.render.charts.colours import system_colours, translucent
from membench.reports.render.charts.trade_offs import CONTEXT, COST, resource_axis
from membench.reports.render.sweep import names
from membench.reports.wording import dollars, with_n
from membench.scoring.metrics import metric

_MOST_NAMED_PICKS = 3  # With more systems, the picks' names would cover each other, so the legend has them.
_Amount = Callable[[SweepPoint], float | None]


def sweep_chart(sweep: Sweep) -> Chart:
    """Chart the sweep in two panels that share the score's axis, or in one if no setting has a cost."""
    score_title, short = metric(sweep.metric).title, names(sweep)
    points = [point for system in sweep.systems for point in system.points if point.score]
    amounts: list[_Amount] = [lambda point: point.context_tokens, lambda point: point.cost]
    panels = [
        (spent, amount)
        for spent, amount in zip((CONTEXT, COST), amounts, strict=True)
        if any(map(amount, points))
    ]
    if not panels:
        return Chart(f"{score_title} by setting", "No setting has both a score and a context or a cost.")
    colours = system_colours(sweep.cards[0].systems)
    domains = [[0, 1]] if len(panels) == 1 else [[0, 0.48], [0.52, 1]]
    named = len(sweep.systems) <= _MOST_NAMED_PICKS
    mode = "lines+markers+text" if named else "lines+markers"
    traces, axes = [], []
    for (spent, amount), domain, axis in zip(panels, domains, ("x", "x2"), strict=False):
        known = [value for value in map(amount, points) if value is not None]
        axes.append(resource_axis(spent, min(known), max(known))[0] | {"domain": domain})
        traces += [
            _line(system, short[system.name], colours[system.name], amount) | {"xaxis": axis, "mode": mode}
            for system in sweep.systems
        ]
    scores = [point.score for point in points if point.score]
    y = percent_axis(score_title, min(s.low for s in scores) - 0.03, max(s.high for s in scores) + 0.03)
    drawn = figure(traces, height=380, x=axes[0], y=y)
    if len(axes) > 1:
        drawn.update_layout(xaxis2=drawn.layout.xaxis.to_plotly_json() | {"type": "linear"} | axes[1])
    return Chart(
        f"{score_title} at each setting, against {' and '.join(spent.title for spent, _ in panels)}",
        "Each dot is a setting, with its 95% interval. A system's filled dot is the setting that is picked.",
        drawn,
        legend=[
            (short[s.name] + (f": {s.pick.setting}" if s.pick and not named else ""), colours[s.name])
            for s in sweep.systems
        ],
        least_width=320 * len(panels),
    )


def _line(system: SweptSystem, name: str, colour: str, amount: _Amount) -> Part:
    shown = [(point, point.score) for point in system.points if point.score and amount(point) is not None]
    picked = [point is system.pick for point, _ in shown]
    return {
        "type": "scatter",
        "x": [amount(point) for point, _ in shown],
        "y": [score.value for _, score in shown],
        "text": [plain(point.setting) * (point is system.pick) for point, _ in shown],
        "textposition": "bottom right",
        "textfont": {"color": colour},
        "cliponaxis": False,
        "line": {"color": colour, "width": 1.5},
        "marker": {
            "size": [14 if each else 9 for each in picked],
            "color": [translucent(colour, 1 if each else 0.15) for each in picked],
            "opacity": 1,
            "line": {"color": colour, "width": 2},
        },
        "error_y": {
            "array": [score.high - score.value for _, score in shown],
            "arrayminus": [score.value - score.low for _, score in shown],
            "color": translucent(colour, 0.35),
            "thickness": 1.5,
            "width": 0,
        },
        "hoverinfo": "text",
        "hovertext": [
            hover(f"{name}, {point.setting}", with_n(score), f"{COST.axis}: {dollars(point.cost)}")
            for point, score in shown
        ],
    }
