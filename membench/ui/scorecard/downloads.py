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
from membench.ui.bundles import offer_export
from membench.ui.shell import ASSETS, explained

EXPORT_IS_OPEN = "export"  # The URL parameter that keeps the dialog open.
_ESCAPE_CLOSES = (ASSETS / "escape_closes.js").read_text(encoding="utf-8")
_FORMATS = {
    "html": (
        "HTML report",
        "The brief, charts and tables, and failed questions with their text. It opens offline.",
    ),
    "json": ("JSON scorecard", "Every figure and question row. Anybody can verify, import and repeat it."),
    "md": ("Markdown", "The brief, tables and disclosure, for a README or a design document."),
    "csv": ("CSV", "A row for each system and question, with its cause. Safe to open in a spreadsheet."),
    "hypotheses": ("Hypotheses", "One system's answers as JSON Lines, for a benchmark's official scorer."),
}


def answer_sets(report: Report) -> dict[str, tuple[str, int]]:
    """Return each system and repeat that has answers, by the label that a page shows for it."""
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


def offer_downloads(report: Report, assumptions: Assumptions) -> None:
    """Draw the Export button, and its dialog for as long as the URL says so."""
    if st.button("Export", icon=":material/download:"):
        st.query_params[EXPORT_IS_OPEN] = "1"
    if EXPORT_IS_OPEN in st.query_params:
        st.dialog("Export", width="medium", on_dismiss=_close)(_formats)(report, assumptions)


def _close() -> None:
    st.query_params.pop(EXPORT_IS_OPEN, None)


def _formats(report: Report, assumptions: Assumptions) -> None:
    st.html(f'<script class="mb-script">{_ESCAPE_CLOSES}</script>', unsafe_allow_javascript=True)
    with explained():
        for kind, (title, purpose) in _FORMATS.items():
            left, right = st.columns(2, vertical_alignment="center")
            with left:
                plain.section(title, purpose)
            with right.container(horizontal=True, vertical_alignment="center"):
                if kind == "hypotheses":
                    _hypotheses(report)
                else:
                    _buttons(report, kind, assumptions=assumptions)
        plain.caption(
            "Every export says what the run covers and how it was made. CSV and hypotheses have no room for "
            "that, so send each with its side file."
        )
        if report.stored:
            offer_export(report.card.run.id)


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
