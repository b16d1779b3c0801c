"""Charts one funnel for each system, from the answers that were said to those that were given."""

from membench.reports.analysis.funnel import MEANING, STAGES
from membench.reports.model import Scorecard, System
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    dotted,
    figure,
    hover,
    labels_width,
    row_height,
    rows_axis,
)
from membench.reports.render.charts.colours import system_colours, translucent
from membench.reports.wording import percent

_TITLE = "Where answers were lost"


def funnels(card: Scorecard) -> Chart:
    """Chart a row for each system and a bar for each stage, as tall as the share of answers that reach it."""
    systems = [system for system in card.ranked_systems if system.funnel]
    if not systems:
        return Chart(_TITLE, "No answer could be traced. That needs evidence that holds the answer's words.")
    stages = [stage for stage in STAGES if any(stage in system.funnel for system in systems)]
    colours = system_colours(card.systems)
    drawn = figure(
        [_funnel(row, system, stages, colours[system.name]) for row, system in enumerate(systems)],
        height=50 + max(64, row_height(system.name for system in systems)) * len(systems),
        x={
            "tickvals": list(range(len(stages))),
            "ticktext": [stage.capitalize() for stage in stages],
            "range": [-0.5, len(stages) - 0.5],
            "side": "top",
            "tickfont": {"size": 14},
        },
        y=rows_axis([dotted(system.name, colours[system.name]) for system in systems]),
        barmode="overlay",
        annotations=[
            {"x": at, "y": row, "text": _reading(system, stage), "showarrow": False}
            for row, system in enumerate(systems)
            for at, stage in enumerate(stages)
        ],
    )
    width = labels_width(system.name for system in systems) + 90 * len(stages)
    return Chart(_TITLE, MEANING, drawn, least_width=width)


def _funnel(row: int, system: System, stages: list[str], colour: str) -> Part:
    said, known = system.funnel["said"], [stage for stage in stages if stage in system.funnel]
    heights = [0.8 * system.funnel[stage] / said for stage in known]
    return {
        "type": "bar",
        "x": [stages.index(stage) for stage in known],
        "y": heights,
        "base": [row - height / 2 for height in heights],
        "width": 0.97,
        "marker": {"color": translucent(colour, 0.4), "line": {"width": 0}},
        "hoverinfo": "text",
        "hovertext": [
            hover(f"{system.name}: {stage}", f"{system.funnel[stage]:,} of {said:,}.") for stage in known
        ],
    }


def _reading(system: System, stage: str) -> str:
    if stage not in system.funnel:
        return "unknown"
    count = system.funnel[stage]
    return f"<b>{count:,}</b>" + f" ({percent(count / system.funnel['said'])})" * (stage != "said")
