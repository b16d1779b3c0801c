"""Charts how much evidence each system would have shown in a smaller or larger context."""

from membench.reports.model import Scorecard, System
from membench.reports.render.charts.chart import (
    Chart,
    axis_title,
    curve,
    figure,
    percent_axis,
)
from membench.reports.render.charts.colours import CONTROL, system_colours
from membench.reports.render.sections import CURVE_NOTE
from membench.reports.wording import counted, with_n


def found_against_context(card: Scorecard) -> Chart:
    """Chart a line for each contender. `card` already has the short names."""
    title, own_size = "Evidence found against context size", card.disclosure.context_tokens
    systems = [each for each in card.ranked_systems if each.role == "contender" and each.found_by_context]
    if not systems:
        return Chart(
            title, "It needs data that marks its evidence, and a run with equal context instead of k."
        )
    colours = system_colours(card.systems)
    sizes = sorted({size for system in systems for size in system.found_by_context})
    highest = max(point.value for system in systems for point in system.found_by_context.values())
    this_run = {"type": "line", "x0": own_size, "x1": own_size, "yref": "paper", "y0": 0, "y1": 1}
    drawn = figure(
        [curve(at, each.name, colours[each.name], _points(each)) for at, each in enumerate(systems)],
        height=350,
        x={"type": "log", "title": axis_title("Tokens of context"), "tickvals": sizes, "tickformat": ",d"},
        y=percent_axis("Evidence found", 0, highest + 0.08),
        shapes=[this_run | {"layer": "below", "line": {"color": CONTROL, "width": 1, "dash": "dot"}}],
    )
    note = f"{CURVE_NOTE} The dotted line is this run's size."
    return Chart(title, note, drawn, [(each.name, colours[each.name]) for each in systems])


def _points(system: System) -> list[tuple[float, float, str]]:
    return [
        (size, found.value, f"{counted(size, 'token')}: {with_n(found)}")
        for size, found in system.found_by_context.items()
    ]
