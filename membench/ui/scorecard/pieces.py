"""Draws a chart or a table of the reports. Their text is shown literally."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import streamlit as st

from membench.reports.render.charts.cells import score_parts
from membench.reports.render.charts.chart import CONFIG, Chart
from membench.reports.render.sections import Table
from membench.ui import plain
from membench.ui.scorecard.glossary import GLOSSARY


def show_chart(chart: Chart, control: Callable[[], object] | None = None, **selection: Any) -> Any:
    """`control` draws a widget beside the title. `selection` is passed to `st.plotly_chart`."""
    with st.container(border=True, gap="xsmall", height="stretch", key=f"chart-{chart.title}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.show("chart_title", title=chart.title, legend=chart.legend)
            if control:
                control()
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
    """Those with nothing to draw get a line each, not a hole in the grid."""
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
    """Nothing if it has no rows. A note that explains a heading, as "Heading: meaning", is its tooltip."""
    if not table.rows:
        return
    headings = set(chain(table.columns, (row[0] for row in table.rows)))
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
        tips=GLOSSARY | explained,
        colour_of=lambda text: colours.get(text) or colours.get(text.rpartition(" (")[0]),
    )


def show_fold(title: str, key: str, view: Callable[[], None]) -> None:
    """Draw a part only while it is unfolded. That is kept in the URL under `key`."""
    fold = st.expander(title, key=key, bind="query-params")
    if fold.open:
        with fold:
            view()


def show_tabs(views: Mapping[str, Callable[[], None]], moved: Mapping[str, str] | None = None) -> None:
    """Draw only the open tab, which is kept in the URL as `?tab=`.

    `moved` maps any other name that a link may give to the tab that it opens.
    """
    if home := (moved or {}).get(st.query_params.get("tab", "")):
        st.session_state["tab"] = home
    for tab, view in zip(st.tabs(list(views), key="tab", bind="query-params"), views.values(), strict=True):
        if tab.open:
            with tab:
                view()
