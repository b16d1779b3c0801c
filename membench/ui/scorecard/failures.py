"""Shows the causes of failure, each with a link to its questions."""

from dataclasses import replace

from membench.reports.analysis.causes import CAUSES, cause
from membench.reports.model import Scorecard
from membench.reports.names import full_name
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.charts.failures import cause_swatch, causes_in, failure_causes
from membench.reports.render.charts.funnels import funnels
from membench.reports.render.sections import stored
from membench.ui import plain
from membench.ui.navigation import go, link
from membench.ui.scorecard.pieces import show_chart, show_table


def show_cause_chart(card: Scorecard, run_id: str | None) -> None:
    chart = failure_causes(card)
    if run_id is None or chart.figure is None:
        show_chart(chart)
        return
    chart = replace(chart, note=f"{chart.note} Click a segment to read its questions.")
    chosen = show_chart(chart, key="causes", on_select="rerun", selection_mode="points")
    for point in chosen.selection.points:
        system, name = card.ranked_systems[point["point_index"]], causes_in(card)[point["curve_number"]]
        go("Questions", run=run_id, system=full_name(system), cause=name)


def show_causes(card: Scorecard, run_id: str | None) -> None:
    if (traced := funnels(card)).figure:
        show_chart(traced)
    show_cause_chart(card, run_id)
    show_table(listings := stored(card), system_colours(card.systems))
    if run_id and listings.rows:
        link("Memories", "Read the memories", run=run_id)
    found = causes_in(card)
    if names := [name for name in dict.fromkeys([*CAUSES, *found]) if name in found]:
        plain.section("The rule behind each cause", "A failure gets the first cause whose rule fits.")
        plain.show(
            "cause_rules",
            causes=[(name, cause(name), cause_swatch(name)) for name in names],
            systems=card.ranked_systems,
            colours=system_colours(card.systems),
            run_id=run_id,
            full_name=full_name,
        )
