"""Charts the ranked scores, with their intervals, between the controls."""

import math

from membench.reports.model import Estimate, Scorecard, System
from membench.reports.render.charts.chart import (
    Chart,
    Part,
    beside_row,
    figure,
    hover,
    label,
    percent_axis,
    plain,
    row_height,
    rows_axis,
)
from membench.reports.render.charts.colours import CONTROL, system_colours, translucent
from membench.reports.render.disclosure import BASES
from membench.reports.render.sections import REFERENCE_MEANING, marks_of
from membench.reports.wording import counted, percent, points, with_n
from membench.scoring.metrics import metric

NO_SCORE = "No system has this score yet. Wait for the run, or resume it."


def ranked_scores(card: Scorecard, name: str | None = None) -> Chart:
    """Chart a bar for each system, by the metric `name` or else by the headline metric."""
    name = name or card.headline.metric
    described = metric(name)
    systems = by_score(card, name)
    scores = {row: system.metrics[name] for row, system in enumerate(systems) if name in system.metrics}
    if not scores:
        return Chart(described.title, NO_SCORE)
    colours = system_colours(card.systems)
    controls = [row for row in scores if systems[row].role == "control"]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(scores),
        "x": [score.value for score in scores.values()],
        "width": 0.62,
        "marker": {
            "color": [
                translucent(colours[systems[row].name], 0.4 if row in controls else 0.9) for row in scores
            ],
            "cornerradius": 3,
        },
        "error_x": {
            "array": [score.high - score.value for score in scores.values()],
            "arrayminus": [score.value - score.low for score in scores.values()],
            "color": "#7A808C",
            "thickness": 1.5,
            "width": 6,
        },
        "hoverinfo": "text",
        "hovertext": [
            hover(
                systems[row].name, with_n(score), counted(score.clusters, "conversation"), described.meaning
            )
            for row, score in scores.items()
        ],
    }
    low, high = min(0, *(s.low for s in scores.values())), max(1, *(s.high for s in scores.values()))
    drawn = figure(
        [bars],
        height=34 + max(row_height(system.name for system in systems) * len(systems), 100),
        x=percent_axis("", low, high + 0.005),
        y=rows_axis([_row_label(system) for system in systems]),
        right=190 + 16 * (max(score.n for score in scores.values()) > 999),
        shapes=[_guide(scores[row].value, row) for row in controls],
        annotations=[_reading(row, scores.get(row)) for row in range(len(systems))],
    )
    return Chart(
        score_title(name), score_note(card, name) + " Dotted lines mark them." * bool(controls), drawn
    )


def by_score(card: Scorecard, name: str) -> list[System]:
    """Sort the contenders best first, then the controls. The headline metric keeps the verdict's order."""
    if name == card.headline.metric:
        return card.ranked_systems
    sign = 1 if metric(name).lower_is_better else -1
    contenders = sorted(
        (system for system in card.ranked_systems if system.role == "contender"),
        key=lambda system: sign * system.metrics[name].value if name in system.metrics else math.inf,
    )
    return contenders + [system for system in card.ranked_systems if system.role == "control"]


def score_title(name: str) -> str:
    return metric(name).title + ", lower is better" * metric(name).lower_is_better


def score_note(card: Scorecard, name: str) -> str:
    meaning = metric(name).meaning
    if name == "found_rate" == card.headline.metric:
        meaning = f"Found or missed is decided by {BASES[card.disclosure.outcome_basis]}."
    note = f"{meaning} Whiskers are 95% intervals, which allow for differences between conversations."
    if any(system.role == "control" for system in card.systems):
        note += f" {REFERENCE_MEANING}"
    return note


def row_marks(system: System) -> str:
    if system.role == "control":
        return "ceiling" if system.exempt else "floor"
    return ", ".join(marks_of(system))


def _row_label(system: System) -> str:
    name = label(system.name) if system.role == "control" else f"<b>{label(system.name)}</b>"
    return name + (f" <i>({label(marks)})</i>" if (marks := row_marks(system)) else "")


def _guide(value: float, row: int) -> Part:
    line = {"color": CONTROL, "width": 1.5, "dash": "dot"}
    return {"type": "line", "x0": value, "x1": value, "y0": -0.5, "y1": row + 0.31, "line": line}


def _reading(row: int, score: Estimate | None) -> Part:
    text = "<i>no score</i>"
    if score:
        detail = f"{points(score.low)}–{points(score.high)} · n={score.n:,}"
        text = f'<b>{plain(percent(score.value))}</b>  <span style="font-size:12px">{detail}</span>'
    return beside_row(row, text) | {"font": {"size": 14}}
