"""Arranges outcomes as a matrix of questions by systems, and filters it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from membench.errors import InputError
from membench.outcomes.columns import ABSENT, CORRECT, ERROR, UNJUDGED, WRONG, QuestionInfo
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.names import short_names
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.outcomes import CANNOT_TELL, SHOWN_OUTCOMES, outcome_word, shown_outcomes
from membench.reports.scorecard import Report
from membench.scoring.statistics import Array
from membench.store.plan import SystemPlan
from membench.ui.questions.view import View

CAUSE_NAMES = list(CAUSES)


@dataclass(frozen=True)
class Column:
    """One system of one run."""

    name: str  # Unique in the grid.
    system: SystemPlan
    run_id: str
    earlier: bool
    judged: bool
    colour: str
    short_name: str

    @property
    def title(self) -> str:
        """The column's name as the page shows it."""
        return f"{self.short_name} in {self.run_id}" if self.earlier else self.short_name

    def word(self, outcome: str) -> str:
        return outcome_word(outcome, judged=self.judged)


class Cell(NamedTuple):
    outcome: str | None  # None where the run did not ask the question.
    cause: str | None
    leaked: bool
    overridden: bool


@dataclass(frozen=True)
class Grid:
    """Outcomes by system, a row for each question and repeat. The matrices hold ABSENT for no result."""

    questions: Sequence[QuestionInfo]
    position: Array  # Each row's question.
    repeat: Array
    columns: list[Column]
    outcome: Array  # Positions in SHOWN_OUTCOMES.
    cause: Array  # Positions in CAUSE_NAMES.
    leaked: Array
    overridden: Array

    @classmethod
    def of(cls, report: Report, earlier: Report | None = None) -> Self:
        recorded = report.rows.recorded
        place = {question.id: index for index, question in enumerate(recorded.questions)}
        reports = [report, *([earlier] if earlier else [])]
        repeats = 1 + max(int(each.rows.recorded["repeat"].max(initial=0)) for each in reports)
        keys = np.unique(recorded["question"] * repeats + recorded["repeat"])
        row_of = np.full((len(place) + 1, repeats), ABSENT)  # The last line is for questions not in `place`.
        row_of[keys // repeats, keys % repeats] = np.arange(len(keys))

        columns = _columns(report, earlier)
        outcome, cause = np.full((2, len(keys), len(columns)), ABSENT)
        leaked, overridden = np.zeros((2, *outcome.shape), dtype=bool)
        for each in reports:
            own = each.rows.recorded
            at = {c.system.name: n for n, c in enumerate(columns) if c.earlier == (each is not report)}
            positions = np.array([place.get(question.id, -1) for question in own.questions], dtype=int)
            rows = row_of[positions[own["question"]], own["repeat"]]
            kept = rows != ABSENT
            cells = rows[kept], np.array([at[system.name] for system in own.systems])[own["system"][kept]]
            outcome[cells], cause[cells] = shown_outcomes(each.rows)[kept], classify(each.rows)[kept]
            leaked[cells], overridden[cells] = each.rows.leaked[kept], each.rows.overridden[kept]
        position, repeat = np.divmod(keys, repeats)
        return cls(recorded.questions, position, repeat, columns, outcome, cause, leaked, overridden)

    @cached_property
    def repeated(self) -> bool:
        return bool(self.repeat.any())

    def question(self, row: int) -> QuestionInfo:
        return self.questions[int(self.position[row])]

    def cell(self, row: int, column: int) -> Cell:
        outcome, cause = self.outcome[row, column], self.cause[row, column]
        return Cell(
            None if outcome == ABSENT else SHOWN_OUTCOMES[outcome],
            None if cause == ABSENT else CAUSE_NAMES[cause],
            bool(self.leaked[row, column]),
            bool(self.overridden[row, column]),
        )

    def find(self, question_id: str, repeat: int) -> int | None:
        """Return the question's row in that repeat, or else in the first that asked it."""
        rows = np.flatnonzero(self._among({question_id}))
        return next((int(row) for row in (*rows[self.repeat[rows] == repeat], *rows)), None)

    def watched(self, view: View) -> list[int]:
        """Return the columns whose failures count. A control counts only if it is chosen or has no rival."""
        if view.system or view.show == "pair":
            return [self._named(view.system or self.pair(view)[1])]
        own = [n for n, column in enumerate(self.columns) if not column.earlier]
        return [n for n in own if self.columns[n].system.role == "contender"] or own

    def with_cause(self, name: str, view: View) -> Array:
        """Say for each row whether a watched system has this cause. A leak counts even if judged right."""
        watched = self.watched(view)
        if name == "leak":
            return np.asarray(self.leaked[:, watched].any(axis=1))
        code = CAUSE_NAMES.index(name) if name in CAUSES else len(CAUSES)
        return np.asarray((self.cause[:, watched] == code).any(axis=1))

    def select(self, view: View, id_sets: Sequence[Collection[str]] = ()) -> Array:
        """Return the rows that match the view's filters and whose question is in each of `id_sets`."""
        kept = self._shown(view)
        if view.cause:
            kept &= self.with_cause(view.cause, view)
        for field, wanted in (("category", view.category), ("case", view.case)):
            if wanted:
                kept &= self._among({each.id for each in self.questions if getattr(each, field) == wanted})
        for ids in id_sets:
            kept &= self._among(ids)
        return np.flatnonzero(kept)

    def _shown(self, view: View) -> Array:
        right, wrong = self.outcome == CORRECT, self.outcome == WRONG
        failed = np.isin(self.outcome[:, self.watched(view)], (WRONG, ERROR, UNJUDGED))
        kept: Any = np.ones(len(right), dtype=bool)
        if view.show == "failed":
            kept = failed.any(axis=1)
        elif view.show == "all_failed":
            kept = failed.all(axis=1)
        elif view.show == "cannot_tell":
            kept = (self.outcome[:, self.watched(view)] == CANNOT_TELL).any(axis=1)
        elif view.show == "disagree":
            rivals = [n for n, column in enumerate(self.columns) if column.system.role == "contender"]
            rivals = rivals if len(rivals) > 1 else list(range(len(self.columns)))
            kept = right[:, rivals].any(axis=1) & wrong[:, rivals].any(axis=1)
        elif view.show == "pair":
            a, b = self.pair(view)
            kept = right[:, self._named(a)] & wrong[:, self._named(b)]
        elif view.show in ("fixed", "regressed"):
            before, after = self._counterparts(view)
            was, now = (wrong, right) if view.show == "fixed" else (right, wrong)
            kept = (was[:, before] & now[:, after]).any(axis=1)
        return np.asarray(kept)

    def pair(self, view: View) -> tuple[str, str]:
        """Return the systems of "A right, B wrong". They are the first two unless the view names others."""
        names = [column.name for column in self.columns]
        right = view.right or next((name for name in names if name != view.wrong), names[0])
        return right, view.wrong or next((name for name in names if name != right), right)

    def _counterparts(self, view: View) -> tuple[list[int], list[int]]:
        """Pair each watched column with its namesake in the earlier run, or with its only contender."""
        earlier = {column.system.name: n for n, column in enumerate(self.columns) if column.earlier}
        watched = self.watched(view)
        if after := [n for n in watched if self.columns[n].name in earlier]:
            return [earlier[self.columns[n].name] for n in after], after
        contenders = [n for n in earlier.values() if self.columns[n].system.role == "contender"]
        if len(contenders) != 1:
            raise InputError('The runs share no system. Choose the two to compare under "A right, B wrong".')
        return contenders * len(watched), watched

    def _named(self, name: str) -> int:
        for number, column in enumerate(self.columns):
            if column.name == name:
                return number
        raise InputError(f"This run has no system {name}. Choose another, or clear the filters.")

    def _among(self, ids: Collection[str]) -> Array:
        return np.asarray(np.array([each.id in ids for each in self.questions], dtype=bool)[self.position])


def _columns(report: Report, earlier: Report | None) -> list[Column]:
    """Order the contenders before the controls, and each earlier system just before its namesake."""
    columns = []
    for each in (report, *([earlier] if earlier else [])):
        card, old = each.card, each is not report
        colours = system_colours(card.systems) | system_colours(report.card.systems)
        short = short_names(system.name for system in card.systems)
        for system in card.systems:
            name = f"{system.name} in {card.run.id}" if old else system.name
            columns.append(
                Column(name, system, card.run.id, old, card.judged, colours[system.name], short[system.name])
            )
    order = list(dict.fromkeys(column.system.name for column in columns))
    return sorted(
        columns, key=lambda c: (c.system.role == "control", order.index(c.system.name), not c.earlier)
    )
