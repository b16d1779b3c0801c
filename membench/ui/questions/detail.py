"""Shows one question, with every system's result for it side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import streamlit as st

from membench.reports.analysis.causes import CAUSES
from membench.reports.scorecard import Report
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array
from membench.store.changes import ResultKey
from membench.store.opinions import opinion_on_failure
from membench.store.question_lookup import question_lines
from membench.store.results import ResultDetail, get_detail, get_question
from membench.store.reviews import annotate_question
from membench.store.tables import QuestionRow
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.clickable import show_clickable
from membench.ui.navigation import link
from membench.ui.questions.dialogs import override_dialog, prompt_dialog
from membench.ui.questions.grid import Grid
from membench.ui.questions.listing import PAGE_ROWS, url_of_row
from membench.ui.questions.view import View
from membench.ui.state import database
from membench.ui.url_view import whole_number

_HITS_SHOWN = 30


def show_question(view: View, grid: Grid, rows: Array, reports: Sequence[Report]) -> None:
    row = grid.find(view.question, whole_number(view.repeat))
    question = get_question(database(), view.run, view.question)
    if row is None or question is None:
        plain.notice(f"This run has no question {view.question}.", "warning")
        _link_button("All questions", view.parameters(question="", repeat=""), icon=":material/grid_view:")
        return
    _toolbar(view, grid, rows, row, question)
    keys = [ResultKey(c.run_id, c.system.name, int(grid.repeat[row]), question.id) for c in grid.columns]
    details = [get_detail(database(), key) for key in keys]
    passes = {report.card.run.id: report.card.run.pass_number for report in reports}
    show_clickable(
        "question_detail",
        "question_detail",
        lambda action: st.session_state.update(question_action=action),
        question=question,
        repeat=int(grid.repeat[row]) if grid.repeated else None,
        causes=CAUSES,
        metric=metric,
        cards=[
            _card(grid, row, number, detail, passes[keys[number].run_id])
            | {"opinion": opinion_on_failure(database(), keys[number])}
            for number, detail in enumerate(details)
            if detail is not None
        ],
    )
    action, _, number = st.session_state.pop("question_action", "").partition(":")
    for column, (key, detail) in enumerate(zip(keys, details, strict=True)):
        if detail is not None and str(column) == number:
            {"prompt": prompt_dialog, "override": override_dialog}[action](key, detail)


def _card(grid: Grid, row: int, number: int, detail: ResultDetail, pass_number: int | None) -> dict[str, Any]:
    cell = grid.cell(row, number)
    return {
        "number": number,
        "column": grid.columns[number],
        "outcome": cell.outcome or "pending",
        "cause": cell.cause,
        "overridden": cell.overridden,
        "detail": detail,
        "pass_number": pass_number,
        "hits": detail.hits_worth_showing(_HITS_SHOWN),
    }


def _toolbar(view: View, grid: Grid, rows: Array, row: int, question: QuestionRow) -> None:
    # After an override or a flag, the open question itself may no longer match the filters.
    before, after = rows[rows < row], rows[rows > row]
    page = min(len(before), max(len(rows) - 1, 0)) // PAGE_ROWS + 1

    def neighbour(among: Array, at: int) -> dict[str, str] | None:
        return view.parameters(**url_of_row(view, grid, int(among[at]))) if len(among) else None

    def annotate(**changes: Any) -> None:
        # Read afresh, since a note and a flag can arrive in one rerun.
        stored = question_lines(database(), view.run, [question.id])[question.id]
        wanted: dict[str, Any] = {"flagged": stored.flagged, "note": stored.note} | changes
        annotate_question(database(), view.run, question.id, **wanted)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        back = view.parameters(question="", repeat="", page=str(page) if page > 1 else "")
        _link_button("Grid", back, icon=":material/grid_view:")
        _link_button("Previous", neighbour(before, -1), shortcut="Left")
        _link_button("Next", neighbour(after, 0), shortcut="Right")
        place = f"{len(before) + 1:,} of {len(rows):,}" if np.isin(row, rows) else "Outside the filter"
        st.text(f"{place} ({view.summary})" if view.summary else place)
        link("Memories", "Memories", run=view.run, question=question.id, repeat=view.repeat)
        st.text_input(
            "Note",
            placeholder="Add a note",
            label_visibility="collapsed",
            **bound(f"note:{view.run}:{question.id}", question.note, lambda note: annotate(note=note)),
        )
        st.button(
            "Flagged" if question.flagged else "Flag",
            key="flag",
            icon=":material/flag:",
            type="primary" if question.flagged else "secondary",
            on_click=lambda: annotate(flagged=not question.flagged),
        )


def _link_button(label: str, parameters: dict[str, str] | None, **button: Any) -> None:
    st.button(
        label, disabled=parameters is None, on_click=st.query_params.from_dict, args=(parameters,), **button
    )
