"""Builds a report: a scorecard together with the rows behind it, from a stored run or from a file."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from membench.errors import InputError
from membench.outcomes.rows import Rows, load_rows, settle
from membench.outcomes.stored import read_texts
from membench.reports.analysis.figures import analyse
from membench.reports.analysis.question_rows import Texts, question_rows, recorded_in, texts_in
from membench.reports.folders import FolderHider
from membench.reports.header import read_header
from membench.reports.model import FILTERED, QuestionResult, Scorecard
from membench.scoring.statistics import Array
from membench.store.database import Database
from membench.store.tables import Run


@dataclass(frozen=True)
class Report:
    card: Scorecard  # Without its question rows, which `results` streams.
    rows: Rows
    texts: Texts
    stored: bool = False  # It is a run in this home folder, and not a file or a comparison.
    db: Database | None = None  # Where a stored run's hits and evidence are read.

    @classmethod
    def of_run(cls, db: Database, run: Run) -> Self:
        # Rows first: a pass that begins in between is then disclosed, not missing.
        rows = load_rows(db, run)
        return cls(
            analyse(read_header(db, run), rows), rows, partial(read_texts, db, run.id), stored=True, db=db
        )

    @classmethod
    def of_scorecard(cls, card: Scorecard) -> Self:
        """Wrap a scorecard with its figures as it states them. `verify` checks those."""
        return cls(card.model_copy(update={"questions": []}), settle(recorded_in(card)), texts_in(card))

    def recomputed(self) -> Self:
        """Return the report with the figures and sentences that its rows give."""
        return replace(self, card=analyse(self.card, self.rows))

    def results(self, wanted: Array | None = None) -> Iterator[dict[str, Any]]:
        """Yield the scorecard's question rows as JSON: all, or those with these numbers."""
        return question_rows(self.card, self.rows, self.texts, wanted)

    def scorecard(self) -> Scorecard:
        questions = [QuestionResult.model_validate(row) for row in self.results()]
        return self.card.model_copy(update={"questions": questions})

    def shareable(self) -> "Report":
        """Return the report without this machine's folders in systems' names, which options can put there."""
        names = FolderHider().names([system.name for system in self.card.systems])
        if all(name == new for name, new in names.items()):
            return self
        text = json.dumps(self.scorecard().model_dump(mode="json"))
        for name, new in names.items():
            text = text.replace(json.dumps(name), json.dumps(new))
        return Report.of_scorecard(Scorecard.model_validate(json.loads(text))).recomputed()

    def only_systems(self, kept: Sequence[int]) -> Self:
        """Keep only the systems at these places. The card's figures are not recomputed."""
        if len(kept) == len(self.card.systems):
            return self
        recorded, systems = self.rows.recorded, [self.card.systems[at] for at in kept]
        part = recorded.take(np.flatnonzero(np.isin(recorded["system"], kept)))
        renumbered = part.columns | {"system": np.searchsorted(kept, part["system"])}
        rows = settle(replace(part, systems=systems, columns=renumbered), self.rows.pass_number)
        card = self.card.model_copy(update={"systems": systems})
        return type(self)(card, rows, self.texts)

    def only(self, question_ids: Collection[str]) -> Self:
        """Keep only these questions, recompute the figures, and stamp the result as filtered."""
        repeats, wanted = np.unique(self.rows.recorded["repeat"]).tolist(), set(question_ids)
        return self.only_asked({(question_id, repeat) for question_id in wanted for repeat in repeats})

    def only_asked(self, asked: Collection[tuple[str, int]]) -> Self:
        """Do the same as `only`, for pairs of a question's id and a repeat."""
        recorded, wanted = self.rows.recorded, set(asked)
        ids = [question.id for question in recorded.questions]
        pairs = zip(recorded["question"].tolist(), recorded["repeat"].tolist(), strict=True)
        kept = np.array([(ids[position], repeat) in wanted for position, repeat in pairs], dtype=bool)
        if kept.all():
            return self
        if not kept.any():
            raise InputError("No question is left to export. Widen the filter.")
        rows = settle(recorded.take(np.flatnonzero(kept)))
        left = np.unique(recorded["question"][kept])
        partly = ", not all in every repeat" * int(np.isin(recorded["question"][~kept], left).any())
        reason = (
            f"{FILTERED} to {len(left):,} of {len(ids):,} questions{partly}, so the scores "
            "do not stand for the benchmark (costs and write times are the whole run's)"
        )
        header = self.card.model_copy(deep=True)
        header.disclosure.narrowed.append(reason)
        return type(self)(analyse(header, rows), rows, self.texts)


def build_scorecard(db: Database, run: Run, *, questions: bool = True) -> Scorecard:
    report = Report.of_run(db, run)
    return report.scorecard() if questions else report.card
