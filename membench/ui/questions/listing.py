"""Draws one page of rows from the question grid."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from membench.outcomes.columns import CORRECT, WRONG
from membench.reports.analysis.causes import CAUSES
from membench.reports.render.outcomes import CANNOT_TELL, SHOWN_OUTCOMES
from membench.scoring.statistics import Array
from membench.store.question_lookup import question_lines
from membench.ui.clickable import show_clickable
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from membench.ui.state import database
from membench.ui.url_view import whole_number

PAGE_ROWS = 50
_MOST_COLUMNS_WITH_CAUSES = 4


def url_of_row(view: View, grid: Grid, row: int) -> dict[str, str]:
    repeat = str(grid.repeat[row] or "")
    return {"question": grid.question(row).id, "repeat": repeat, "page": ""}


def show_grid(view: View, grid: Grid, rows: Array) -> None:
    pages = ceil(len(rows) / PAGE_ROWS)
    page = min(max(whole_number(view.page), 1), pages)
    shown = rows[(page - 1) * PAGE_ROWS : page * PAGE_ROWS].tolist()
    lines = question_lines(database(), view.run, [grid.question(row).id for row in shown])
    outcomes = grid.outcome[rows]
    show_clickable(
        "question_grid",
        "question_grid",
        view=view,
        grid=grid,
        causes=CAUSES,
        tally=_causes(view, grid, rows),
        watched=[grid.columns[number] for number in grid.watched(view)],
        untold=int((outcomes[:, grid.watched(view)] == CANNOT_TELL).any(axis=1).sum()),
        occurring=[name for code, name in enumerate(SHOWN_OUTCOMES) if (outcomes == code).any()],
        right=(outcomes == CORRECT).sum(axis=0).tolist(),
        settled=np.isin(outcomes, (CORRECT, WRONG)).sum(axis=0).tolist(),
        roomy=len(grid.columns) <= _MOST_COLUMNS_WITH_CAUSES,
        rows=[
            {
                "url": view.url(**url_of_row(view, grid, row)),
                "question": grid.question(row),
                "line": lines[grid.question(row).id],
                "repeat": grid.repeat[row],
                "cells": [grid.cell(row, column) for column in range(len(grid.columns))],
            }
            for row in shown
        ],
        total=len(rows),
        first=(page - 1) * PAGE_ROWS + 1,
        page=page,
        pages=pages,
    )


def _causes(view: View, grid: Grid, rows: Array) -> list[dict[str, Any]]:
    """Count these rows by cause of failure, commonest first, each with the URL that filters by it."""
    judged = any(grid.columns[number].judged for number in grid.watched(view))
    no_failures = () if judged else ("nothing_to_find", "words_cannot_tell")
    counts = {
        name: int(grid.with_cause(name, view)[rows].sum()) for name in CAUSES if name not in no_failures
    }
    return [
        {
            "name": name,
            "count": count,
            "url": replace(view, page="").url(cause="" if name == view.cause else name),
        }
        for name, count in sorted(counts.items(), key=lambda pair: -pair[1])
        if count
    ]
