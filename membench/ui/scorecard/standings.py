"""Shows each system's score, costs, search latency and audit side by side."""

from collections.abc import Callable

import streamlit as st

from membench.reports.costs import cost_per_thousand, run_cost
from membench.reports.model import Scorecard
from membench.reports.names import full_name
from membench.reports.render.bill import amount
from membench.reports.render.brief import Brief, audit_summary, standing
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.charts.scores import NO_SCORE, by_score, row_marks, score_note, score_title
from membench.reports.wording import points
from membench.ui import plain
from membench.ui.scorecard.glossary import GLOSSARY


def show_standings(card: Scorecard, brief: Brief, metric: str, metric_picker: Callable[[], object]) -> None:
    """Draw a row for each system. `metric_picker` draws the choice of metric beside the title."""
    systems = by_score(card, metric)
    with st.container(border=True, gap="xsmall", key="chart-standings"):
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.show("chart_title", title=score_title(metric))
            if spent := run_cost(card):
                plain.show("run_cost", text=spent)
            metric_picker()
        plain.show(
            "standings",
            systems=systems,
            metric=metric,
            colours=system_colours(card.systems),
            failures_as_misses=card.headline.failures_as_misses if metric == card.headline.metric else {},
            tips=GLOSSARY,
            marks=row_marks,
            full_name=full_name,
            cost=cost_per_thousand,
            brief=brief,
            amount=amount,
            audit=audit_summary,
            standing=standing,
            points=points,
        )
        note = score_note(card, metric) if any(metric in s.metrics for s in systems) else NO_SCORE
        plain.caption(note)
