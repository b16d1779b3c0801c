"""Offers a report in every export format. A file is made only when it is asked for."""

import re
from functools import partial

import numpy as np
import streamlit as st

from membench.reports.decision.assumptions import Assumptions
from membench.reports.names import short_names
from membench.reports.render import exports
from membench.reports.scorecard import Report
from membench.ui import plain

_FORMATS = {
    "html": ("HTML report", "A one-page brief, then charts, tables and disclosure. It opens offline."),
    "json": ("JSON scorecard", "Every figure and question row. Anybody can verify, import and repeat it."),
    "md": ("Markdown", "The brief, tables and disclosure, for a README or a design document."),
    "csv": ("CSV", "A row for each system and question, with its cause. Safe to open in a spreadsheet."),
    "hypotheses": ("Hypotheses", "One system's answers as JSON Lines, for a benchmark's official scorer."),
}


def answer_sets(report: Report) -> dict[str, tuple[str, int]]:
    """Each system and repeat that has answers, under a label."""
    recorded = report.rows.recorded
    answered = recorded.done & ~np.isnan(recorded["answer_words"])
    short = short_names(system.name for system in recorded.systems)
    return {
        short[system.name] + f", repeat {repeat + 1}" * (report.card.disclosure.repeats > 1): (
            system.name,
            repeat,
        )
        for system, own in zip(recorded.systems, report.rows.of_system, strict=True)
        for repeat in np.unique(recorded["repeat"][own[answered[own]]]).tolist()
    }


def show_downloads(report: Report, assumptions: Assumptions) -> None:
    columns = [*st.columns(3, border=True), *st.columns(2, border=True)]
    for column, (kind, (title, purpose)) in zip(columns, _FORMATS.items(), strict=True):
        with column:
            plain.section(title, purpose)
            with st.container(horizontal=True, vertical_alignment="center"):
                _hypotheses(report) if kind == "hypotheses" else _buttons(
                    report, kind, assumptions=assumptions
                )
    plain.caption(
        "Every export carries the coverage stamp and the disclosure. CSV and hypotheses have no room for "
        "the disclosure, so pass its side file on with them."
    )


def _hypotheses(report: Report) -> None:
    if not (sets := answer_sets(report)):
        plain.caption("There are no answers to export. Run with a reader model to get some.")
        return
    system, repeat = sets[st.selectbox("Whose answers", sets, label_visibility="collapsed")]
    _buttons(report, "hypotheses", system, repeat)


def _buttons(
    report: Report,
    kind: str,
    system: str | None = None,
    repeat: int | None = None,
    assumptions: Assumptions | None = None,
) -> None:
    suffix, media_type = exports.FORMATS[kind]
    stem = "-".join(filter(None, ["membench", report.card.run.id[:40], system, str(repeat or "")]))
    name = re.sub(r"[^\w.+-]", "_", stem)[:100] + suffix
    st.download_button(
        f"Download {suffix}",
        partial(exports.export_bytes, report, kind, system=system, repeat=repeat, assumptions=assumptions),
        name,
        media_type,
        on_click="ignore",
        type="primary" if kind == "html" else "secondary",
        icon=":material/download:",
    )
    if kind in exports.WITH_SIDE_FILE:
        st.download_button(
            "Side file",
            partial(exports.side_file_bytes, report.card),
            exports.side_file_name(name),
            "application/json",
            key=f"side-{kind}",
            on_click="ignore",
            icon=":material/download:",
        )
