"""Draws the heat maps: scores by category, and wins pair by pair."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import plotly.graph_objects as go

from membench.reports.analysis.advice import why_undecided
from membench.reports.model import Comparison, Estimate, Scorecard
from membench.reports.names import shortened
from membench.reports.render.charts.chart import (
    Chart,
    dot,
    dotted,
    figure,
    hover,
    label,
    labels_width,
    plain,
    rows_axis,
)
from membench.reports.render.charts.colours import CONTROL, system_colours, translucent
from membench.reports.render.sections import categories_of, category_label
from membench.reports.wording import ABSENT, category_name, percent, points, with_n
from membench.scoring.metrics import metric

# Translucent, so that the page's own text colour can be read on every shade.
_SCORE_SHADES = [translucent("#4C8DB5", 0.04), translucent("#4C8DB5", 0.8)]
_LEAD_SHADES = [translucent("#D9822B", 0.5), translucent(CONTROL, 0.14), translucent("#4C8DB5", 0.65)]
_LETTERS_ACROSS = 100  # The letters that fit across all the headings on a small laptop.


class _Cell(NamedTuple):
    shade: float | None = None
    text: str = ""
    hover: str = ""


def category_heat_map(card: Scorecard, name: str | None = None) -> Chart:
    name = name or card.headline.metric
    described, systems = metric(name), card.ranked_systems
    title, sign = f"{described.title} by category", -1 if described.lower_is_better else 1
    scored = {each for s in systems for each, figures in s.categories.items() if name in figures.metrics}
    categories, cells = [each for each in categories_of(card) if each in scored], []
    for category in categories:
        scores = [
            s.categories[category].metrics.get(name) if category in s.categories else None for s in systems
        ]
        rivals = [sign * e.value for s, e in zip(systems, scores, strict=True) if e and s.role == "contender"]
        best = sign * max(rivals) if len(set(rivals)) > 1 else None
        cells.append(
            [
                _score_cell(
                    f"{s.name}: {category_name(category)}", score, best if s.role == "contender" else None
                )
                for s, score in zip(systems, scores, strict=True)
            ]
        )
    shaded = [
        (s.role, c.shade) for row in cells for s, c in zip(systems, row, strict=True) if c.shade is not None
    ]
    # Only the contenders set the range of shades, since a floor and a ceiling would make them look alike.
    shades = [shade for role, shade in shaded if role == "contender"] or [shade for _, shade in shaded]
    if not shades:
        return Chart(title, "No category has this score. Choose another metric, or wait for the run.")
    colours = system_colours(card.systems)
    drawn = _grid(
        [label(category_label(card, category)) for category in categories],
        {system.name: colours[system.name] for system in systems},
        cells,
        _SCORE_SHADES,
        (min(shades) - 0.05, max(shades) + 0.05),
    )
    note = "A stronger shade is a higher score. Bold marks a row's best contender, whose lead may be chance."
    width = _least_width([category_label(card, each) for each in categories], [s.name for s in systems])
    return Chart(title, note, drawn, least_width=width)


def pairwise_wins(card: Scorecard) -> Chart:
    title, names = "Pairwise wins", card.headline.ranking
    if not card.comparisons:
        return Chart(title, "No two contenders share a scored question. Run two or more systems to compare.")
    pairs = {frozenset((each.a, each.b)): each for each in card.comparisons}
    colours = system_colours(card.systems)
    columns = {name: colours.get(name, CONTROL) for name in names}
    labels = [dotted(name, colour) for name, colour in columns.items()]
    cells = [[_pair_cell(card, row, pairs.get(frozenset((row, rival)))) for rival in names] for row in names]
    note = (
        "Each cell is the row's score minus the column's in points, above the questions won and lost. "
        "▲ is a real lead and ▼ a real deficit (paired, adjusted p below 0.05); ≈ is too close to call."
    )
    return Chart(
        title, note, _grid(labels, columns, cells, _LEAD_SHADES, (0, 1)), (), _least_width(names, names)
    )


def _score_cell(heading: str, score: Estimate | None, best: float | None) -> _Cell:
    if score is None:
        return _Cell(None, ABSENT, hover(heading, "No score."))
    value = plain(percent(score.value))
    text = _two_lines(f"<b>{value}</b>" if score.value == best else value, f"n={score.n:,}")
    return _Cell(score.value, text, hover(heading, with_n(score)))


def _pair_cell(card: Scorecard, name: str, pair: Comparison | None) -> _Cell:
    if pair is None:
        return _Cell()
    side, rival, sign = ("a", pair.b, 1) if pair.a == name else ("b", pair.a, -1)
    won, lost = (pair.a_better, pair.b_better)[::sign]
    low, high = sorted((sign * pair.low, sign * pair.high))
    if pair.verdict == "too_close":
        shade, mark, verdict = 0.5, "≈", why_undecided(pair)
    else:
        shade, mark, verdict = (1.0, "▲", "Ahead.") if pair.verdict == side else (0.0, "▼", "Behind.")
    gap = f"{100 * sign * pair.difference + 0:+.1f}".replace("-", "−")
    details = (
        f"{gap} points (95% interval {points(low)} to {points(high)}).",
        f"Won {won:,} and lost {lost:,} of {pair.n:,} questions.",
    )
    text = _two_lines(f"{mark} {gap}", f"{won:,}–{lost:,}")
    return _Cell(shade, text, hover(f"{name} against {rival}", *details, verdict))


def _two_lines(main: str, detail: str) -> str:
    return f'{main}<br><span style="font-size:11px">{detail}</span>'


def _grid(
    rows: Sequence[str],
    columns: Mapping[str, str],
    cells: Sequence[Sequence[_Cell]],
    shades: Sequence[str],
    span: tuple[float, float],
) -> go.Figure:
    shading = {
        "type": "heatmap",
        "z": [[cell.shade for cell in row] for row in cells],
        "zmin": span[0],
        "zmax": span[1],
        "colorscale": [[at / (len(shades) - 1), shade] for at, shade in enumerate(shades)],
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "hoverinfo": "text",
        "hoverongaps": False,
        "hovertext": [[cell.hover for cell in row] for row in cells],
    }
    # A heat map's own text would take its colour from the shade, as though that were opaque.
    texts = [
        {"x": x, "y": y, "text": cell.text, "showarrow": False, "font": {"size": 14}}
        for y, row in enumerate(cells)
        for x, cell in enumerate(row)
        if cell.text
    ]
    headings = [_heading(name, colour, _letters(list(columns))) for name, colour in columns.items()]
    top = {"range": [-0.5, len(columns) - 0.5], "side": "top", "tickangle": 0, "tickfont": {"size": 13}}
    row = max(48, 24 + 18 * max(each.count("<br>") for each in rows))
    height = 44 + 16 * max(heading.count("<br>") for heading in headings) + row * len(rows)
    return figure([shading], height=height, x=rows_axis(headings) | top, y=rows_axis(rows), annotations=texts)


def _letters(columns: Sequence[str]) -> int:
    """Return how many letters fit in one line of a column's heading."""
    return min(max(map(len, columns)), max(6, _LETTERS_ACROSS // len(columns)), 14)


def _least_width(rows: Sequence[str], columns: Sequence[str]) -> int:
    return labels_width(rows) + len(columns) * max(60, 7 * _letters(columns) + 2)


def _broken(text: str, letters: int) -> list[str]:
    """Wrap a text after spaces or punctuation where possible, as in `(dense_` and `weight=0)`."""
    lines = [""]
    for word in re.findall(rf"[^ _=,/-]{{1,{letters}}}(?:=[^ ]{{1,4}}$|[ _=,/-])?|.", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > letters:
            lines.append("")
        lines[-1] += word
    return lines


def _heading(name: str, colour: str, letters: int) -> str:
    """Return a system's name, wrapped to the width of its column, under its coloured dot."""
    lines = [line for part in re.split(r" (?=[(\[])", shortened(name, 60)) for line in _broken(part, letters)]
    return "<br>".join([dot(colour), *map(plain, lines)])
