"""Draws the charts, tables, folds and tabs that the result pages share. Their text is shown literally."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from membench.reports.render.charts.cells import score_parts
from membench.reports.render.charts.chart import CONFIG, Chart
from membench.reports.render.sections import Table
from membench.ui import plain
from membench.ui.scorecard.glossary import GLOSSARY

# The tone of each result of a gate or a report card, worst first.
RESULT_TONES: dict[str, plain.Tone] = {"fail": "error", "inconclusive": "warning", "pass": "success"}


def show_chart(chart: Chart, **selection: Any) -> Any:
    """Draw a chart in a box, and return what the user selected. `selection` goes to `st.plotly_chart`."""
    with st.container(border=True, gap="xsmall", height="stretch", key=f"chart-{chart.title}"):
        plain.show("chart_title", title=chart.title, legend=chart.legend)
        chosen = None
        if chart.figure is not None:
            height = chart.figure.layout.height
            # The stylesheet has a rule for each of these widths.
            with st.container(key=f"plot-{min(math.ceil(chart.least_width / 100), 14)}-{chart.title}"):
                chosen = st.plotly_chart(
                    chart.figure, height=height, config=CONFIG, alt=chart.title, **selection
                )
        plain.caption(chart.note)
    return chosen


def show_charts_in_pairs(charts: Sequence[Chart]) -> None:
    """Draw the charts two to a row. One that has no figure becomes a line of text below the others."""
    drawn = [chart for chart in charts if chart.figure is not None]
    for start in range(0, len(drawn), 2):
        pair = drawn[start : start + 2]
        for column, chart in zip(st.columns(len(pair)), pair, strict=True):
            with column:
                show_chart(chart)
    for chart in charts:
        if chart.figure is None:
            plain.notice(f"{chart.title} cannot be drawn. {chart.note}", "quiet")


def show_table(table: Table, colours: Mapping[str, str] | None = None) -> None:
    """Draw a table, unless it has no rows. A note of the form "Heading: meaning" becomes a tooltip."""
    if not table.rows:
        return
    headings = {*table.columns, *(row[0] for row in table.rows)}
    explained = {
        term: meaning
        for term, _, meaning in (note.partition(": ") for note in table.notes)
        if term in headings
    }
    notes = [note for note in table.notes if note.partition(": ")[0] not in explained]
    colours = colours or {}
    plain.show(
        "figures_table",
        table=table,
        notes=notes,
        score_parts=score_parts,
        column_tips=GLOSSARY | explained,
        row_tips=explained,
        colour_of=lambda text: colours.get(text) or colours.get(text.rpartition(" (")[0]),
    )


def show_fold(title: str, key: str, view: Callable[[], None]) -> None:
    """Draw an expander whose content runs only while it is open. The URL keeps its state under `key`."""
    fold = st.expander(title, key=key, bind="query-params")
    if fold.open:
        with fold:
            view()


def follow_alias(aliases: Mapping[str, Mapping[str, str]]) -> None:
    """If `?tab=` names a part of a tab, replace it with the URL parameters that open that part.

    The URL itself is rewritten, so that a reload or a copy of it opens the same part.
    """
    if parameters := aliases.get(st.query_params.get("tab", "")):
        st.query_params.update(parameters)
        st.rerun()


def show_tabs(views: Mapping[str, Callable[[], None]]) -> None:
    """Draw tabs, and run only the open one's view. The URL keeps its name as `?tab=`."""
    for tab, view in zip(st.tabs(list(views), key="tab", bind="query-params"), views.values(), strict=True):
        if tab.open:
            with tab:
                view()
