"""Offers the questions that match the filters as files."""

from functools import partial

import streamlit as st

from membench.reports.render import questions
from membench.reports.render.exports import FORMATS, export_bytes, side_file_bytes, side_file_name
from membench.reports.scorecard import Report
from membench.reports.wording import counted
from membench.scoring.statistics import Array
from membench.ui import plain
from membench.ui.questions.grid import Grid

_EXPORTS = {"csv": "CSV", "json": "JSON", "md": "Markdown", "html": "HTML"}
_READABLE = {"md": questions.as_markdown, "html": questions.as_html}


def offer_export(report: Report, grid: Grid, rows: Array) -> None:
    with st.popover("Export", icon=":material/download:", disabled=not len(rows)):
        count = counted(len(set(grid.position[rows].tolist())), "question")
        plain.caption(f"Every system's results on {count}{', in the repeats shown' * grid.repeated}.")
        stem = f"membench-{report.card.run.id}-questions"
        for kind, label in _EXPORTS.items():
            suffix, media_type = FORMATS[kind]
            content = partial(exported, report, grid, rows, kind)
            st.download_button(label, content, stem + suffix, media_type, on_click="ignore", width="stretch")
        st.download_button(
            "The disclosure that goes with the CSV",
            lambda: side_file_bytes(_narrowed(report, grid, rows).card),
            side_file_name(f"{stem}.csv"),
            "application/json",
            on_click="ignore",
            type="tertiary",
        )


def exported(report: Report, grid: Grid, rows: Array, kind: str) -> bytes:
    narrowed = _narrowed(report, grid, rows)
    if kind in _READABLE:
        return _READABLE[kind](narrowed).encode(errors="backslashreplace")
    return export_bytes(narrowed, kind)


def _narrowed(report: Report, grid: Grid, rows: Array) -> Report:
    return report.only_asked({(grid.question(row).id, int(grid.repeat[row])) for row in rows.tolist()})
