"""Builds what every chart shares: its frame, its axes, and text that Plotly shows literally."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from membench.reports.names import shortened
from membench.reports.render.charts.colours import CONTROL, translucent

Part = dict[str, Any]

# Plotly's defaults include a button that uploads the chart to its cloud.
CONFIG = {"displayModeBar": False, "showSendToCloud": False, "typesetMath": False, "showTips": False}
_GRID = translucent(CONTROL, 0.22)
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross", "star")
_CLEAR = "rgba(0,0,0,0)"
_LONGEST_LABEL, _LETTERS_IN_A_LINE = 80, 28
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>$%#"}
_AXIS = {"fixedrange": True, "automargin": True, "gridcolor": _GRID, "ticks": "", "ticklabelstandoff": 4}
_AXIS |= {"tickfont": {"size": 12}} | dict.fromkeys(("zeroline", "showgrid", "showline"), False)


@dataclass(frozen=True)
class Chart:
    """A figure with a plain-text title and note. If there is no figure, the note says why and what to do."""

    title: str
    note: str
    figure: go.Figure | None = None
    # Names and CSS backgrounds. The page draws them, since Plotly's legend squeezes the plot as it wraps.
    legend: Sequence[tuple[str, str]] = ()
    least_width: int = 0  # In pixels. A narrower page scrolls it, or its labels would cover each other.


def plain(text: str) -> str:
    """Escape a text for Plotly, which would read tags, TeX between dollar signs and %{templates} in it."""
    return " ".join(text.encode(errors="replace").decode().split()).translate(_ENTITIES)


def wrapped(text: str, letters: int = _LETTERS_IN_A_LINE) -> list[str]:
    """Wrap a name into lines. It is cut only if it is very long, since its end may be what tells it apart."""
    text = shortened(text, _LONGEST_LABEL)
    if len(text) <= letters:
        return [text]
    return [line for part in re.split(r" (?=[(\[])", text) for line in textwrap.wrap(part, letters)]


def label(text: str) -> str:
    return "<br>".join(map(plain, wrapped(text)))


def labels_width(names: Iterable[str]) -> int:
    """Return a generous estimate of the widest label's width, in pixels."""
    return 30 + 8 * max(len(line) for name in names for line in wrapped(name))


def row_height(names: Iterable[str]) -> int:
    """Return the height in pixels of a row that has room for the tallest label."""
    return max(38, 18 * max(len(wrapped(name)) for name in names) + 6)


def dot(colour: str) -> str:
    return f'<span style="color:{colour}">●</span>'


def dotted(name: str, colour: str) -> str:
    return f"{dot(colour)} {label(name)}"


def hover(heading: str, *lines: str) -> str:
    parts = (plain(part) for line in lines for part in textwrap.wrap(line, 56))
    return "<br>".join([f"<b>{plain(shortened(heading, 80))}</b>", *parts])


def axis_title(text: str) -> Part:
    return {"text": plain(text), "font": {"size": 13}, "standoff": 10}


def beside_row(row: int, text: str) -> Part:
    """Return an annotation that stands in the right margin, level with a row."""
    return {
        "xref": "paper",
        "x": 1,
        "xanchor": "left",
        "xshift": 12,
        "y": row,
        "text": text,
        "showarrow": False,
    }


def rows_axis(labels: Sequence[str]) -> Part:
    """Return an axis of labelled rows. They are numbered, so Plotly never takes a name for a date."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels),
        "range": [len(labels) - 0.5, -0.5],
        "ticklabelstandoff": 8,
        "tickfont": {"size": 14},
    }


def percent_axis(title: str, low: float = 0.0, high: float = 1.0) -> Part:
    tickformat = ".0%" if high - low >= 0.08 else ".1%"
    return {"title": axis_title(title), "range": [low, high], "tickformat": tickformat, "showgrid": True}


def log_axis(title: str, low: float, high: float, words: Callable[[float], str]) -> Part:
    """Return a logarithmic axis from `low` to `high`, with few enough ticks that their labels never touch."""
    start, end = math.log10(low), math.log10(high)
    steps = (1,) if end - start > 2.5 else (1, 3) if end - start > 1.5 else (1, 2, 5)
    powers = range(math.floor(start), math.ceil(end) + 1, 1 + int(end - start) // 7)
    ticks = [tick for power in powers for step in steps if low <= (tick := step * 10.0**power) <= high]
    return {
        "type": "log",
        "title": axis_title(title),
        "range": [start, end],
        "tickvals": ticks,
        "ticktext": [plain(words(tick)) for tick in ticks],
        "showgrid": True,
    }


def duration_tick(duration: float) -> str:
    return f"{duration:,g} s" if duration >= 1 else f"{1000 * duration:g} ms"


def curve(place: int, name: str, colour: str, points: Sequence[tuple[float, float, str]]) -> Part:
    """Return a system's line. A point is x, y and a tooltip. `place` among the lines picks the marker."""
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(name),
        "x": [x for x, _, _ in points],
        "y": [y for _, y, _ in points],
        "line": {"color": colour, "width": 2},
        "marker": {"symbol": _SYMBOLS[place % len(_SYMBOLS)], "size": 8 if len(points) <= 20 else 5},
        "hoverinfo": "text",
        "hovertext": [hover(name, tooltip) for _, _, tooltip in points],
    }


def figure(
    traces: Sequence[Part], *, height: int, x: Part, y: Part, right: int = 16, **layout: Any
) -> go.Figure:
    """Build a transparent figure. Its text takes the colour of the page that shows it."""
    frame: Mapping[str, Any] = {
        "template": {"layout": {"separators": ".,"}},  # In place of the default, which sets colours.
        "font": {"size": 13},
        "height": height,
        "margin": {"l": 4, "r": right, "t": 8, "b": 8, "pad": 0},
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "showlegend": False,
        "dragmode": False,
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "bgcolor": "#262B36", "font": {"color": "#FFFFFF", "size": 13}},
        "xaxis": _AXIS | x,
        "yaxis": _AXIS | y,
    }
    return go.Figure({"data": list(traces), "layout": {**frame, **layout}})
