"""Charts each system's failures, stacked by cause."""

from membench.reports.analysis.causes import CAUSES, cause
from membench.reports.model import Scorecard, System
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    axis_title,
    beside_row,
    dotted,
    figure,
    hover,
    labels_width,
    plain,
    row_height,
    rows_axis,
)
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.sections import unscored_causes
from membench.reports.wording import counted

# The causes are in the order in which a fact can be lost. The memory's faults are blue-grey and the reader's
# are beige, all muted so that none is taken for a system's colour. Neighbours differ in lightness too.
_COLOURS = {
    "leak": "#8C2F39",
    "lost_in_writing": "#22384B",
    "only_older_stored": "#7A5F9B",
    "never_stored": "#31506A",
    "not_retrieved": "#557F99",
    "partly_retrieved": "#A5C3D3",
    "cut_by_budget": "#3F6B57",
    "outdated": "#A893BF",
    "right_session": "#CDE4D4",
    "not_verbatim": "#EFE3C8",
    "misread": "#D6BC94",
    "did_not_decline": "#8A6642",
    "judges_disagree": "#E6B3C4",
    "bad_gold": "#767D3F",
    "infrastructure": "#E08A7C",
    "words_cannot_tell": "#BCC1CB",
    "nothing_to_find": "#D5D8DE",
    "unknown": "#9A9FAA",
}
# These causes may not be the system's fault, so their segments are hatched.
_HATCHED = {"judges_disagree", "bad_gold", "infrastructure", "words_cannot_tell"}


def causes_in(card: Scorecard) -> list[str]:
    """Return the causes of a scorecard's failures, in the chart's order."""
    found = dict.fromkeys(name for system in card.systems for name, n in system.causes.items() if n)
    ordered = dict.fromkeys([*_COLOURS, *CAUSES, *found])
    return [name for name in ordered if name in found and name not in unscored_causes(card)]


def cause_colour(name: str) -> str:
    return _COLOURS.get(name, _COLOURS["unknown"])


def cause_swatch(name: str) -> str:
    """Return a CSS background that looks like the cause's segments."""
    hatching = "repeating-linear-gradient(135deg, #0000 0 3px, #0005 3px 4px) " if name in _HATCHED else ""
    return hatching + cause_colour(name)


def failure_causes(card: Scorecard) -> Chart:
    """Chart a bar for each system. Traces are in the order of `causes_in`, and rows of `ranked_systems`."""
    title, systems, names = "Why it failed", card.ranked_systems, causes_in(card)
    if not names:
        return Chart(title, "No question has failed. A larger or harder benchmark would tell you more.")
    colours = system_colours(card.systems)
    failed = [sum(system.causes.get(name, 0) for name in names) for system in systems]
    drawn = figure(
        [_segments(name, systems) for name in names],
        height=max(190, 66 + row_height(system.name for system in systems) * len(systems)),
        x={
            "title": axis_title("Failed questions"),
            "showgrid": True,
            "tickformat": ",d",
            **({"dtick": 1} if max(failed) < 10 else {}),
        },
        y=rows_axis([dotted(system.name, colours[system.name]) for system in systems]),
        barmode="stack",
        uniformtext={"mode": "hide", "minsize": 11},
        right=110 + 14 * (max(system.counts.selected for system in systems) > 9999),
        annotations=[_total(row, system, failed[row]) for row, system in enumerate(systems)],
    )
    note = "Each failure has one cause, from what the run recorded."
    legend = [(cause(name).title, cause_swatch(name)) for name in names]
    return Chart(title, note, drawn, legend, labels_width(system.name for system in systems) + 250)


def _segments(name: str, systems: list[System]) -> Part:
    colour, (title, rule) = cause_colour(name), cause(name)
    counts = [system.causes.get(name, 0) for system in systems]
    ink = "#FFFFFF" if bytes.fromhex(colour[1:])[1] < 130 else "#1B1F27"
    return {
        "type": "bar",
        "orientation": "h",
        "name": plain(title),
        "x": counts,
        "y": list(range(len(systems))),
        "width": 0.68,
        "marker": {
            "color": colour,
            "line": {"width": 0},
            "pattern": {
                "shape": "/" * (name in _HATCHED),
                "fillmode": "overlay",
                "fgcolor": "#000000",
                "fgopacity": 0.25,
                "size": 6,
            },
        },
        "text": [f"{count:,}" if count else "" for count in counts],
        "textposition": "inside",
        "textangle": 0,
        "insidetextanchor": "middle",
        "textfont": {"color": ink, "size": 12},
        "hoverinfo": "text",
        "hovertext": [
            hover(f"{system.name}: {title}", f"{counted(count, 'question')}.", rule)
            for system, count in zip(systems, counts, strict=True)
        ],
    }


def _total(row: int, system: System, failed: int) -> Part:
    unscored = sum(system.causes.values()) - failed
    return beside_row(row, f"<b>{failed:,}</b> of {system.counts.selected - unscored:,}")
