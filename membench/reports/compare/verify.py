"""Recomputes a scorecard from its question rows, with no database or network, and names what differs."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from pydantic import BaseModel

from membench import __version__
from membench.outcomes.columns import OUTCOMES, decode
from membench.outcomes.rows import Rows
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.analysis.figures import analyse
from membench.reports.analysis.question_rows import known_scores
from membench.reports.compare import cross_checks, legacy, race_checks
from membench.reports.data.scorecard_file import flaws, row_label
from membench.reports.model import Comparison, Scorecard, System
from membench.reports.wording import counted

LIMITS = (
    "This proves that the figures follow from the rows. It does not prove that the run took place, or "
    "that its answers, verdicts, times and costs are genuine: to test that, repeat the run."
)
# Versions may word these differently, so they are checked only by the version that wrote them.
_PROSE = {"sentence", "warnings", "coverage_reasons", "published"}
_LONGEST_VALUE = 300


@dataclass(frozen=True)
class Verification:
    differences: list[str]
    summary: str

    @property
    def ok(self) -> bool:
        return not self.differences


def verify(card: Scorecard) -> Verification:
    """`card` must have its question rows."""
    same_version = card.written_by == __version__
    differences = list(flaws(card))
    if not differences:
        report = legacy.as_written(card)
        rows = report.rows
        fresh = analyse(card, rows).model_copy(update={"written_by": card.written_by})
        figures = _Comparer(same_version).between(card.model_copy(update={"questions": []}), fresh, "")
        stopping = race_checks.contradictions(card, rows.recorded)
        differences = list(
            chain(stopping, _row_differences(card, rows), cross_checks.contradictions(card), figures)
        )
    if differences:
        summary = f"Not consistent: {counted(len(differences), 'difference')}."
    else:
        summary = (
            "Consistent: every count, metric, interval and verdict "
            f"follows from the {counted(len(card.questions), 'question row')}."
        )
    if card.disclosure.race and not differences:
        replayed = "Replaying the stopping rule gives the same decisions."
        filtered = "It is filtered, so the stopping rule was not replayed."
        summary += f" {replayed if race_checks.can_replay(card) else filtered}"
    if not same_version:
        summary += " Another version of membench wrote it, so its sentences and warnings were not checked."
    if not differences and rows.recorded.legacy_rules:
        summary = " ".join([summary, *legacy.rule_changes(legacy.under_current_rules(report).card)])
    return Verification(differences, summary)


def _row_differences(card: Scorecard, rows: Rows) -> Iterator[str]:
    outcomes, causes = decode(rows.outcome, OUTCOMES), decode(classify(rows), list(CAUSES))
    scores = known_scores(rows.scores, np.arange(len(card.questions)))
    comparer = _Comparer(same_version=True)
    for row, outcome, cause, own in zip(card.questions, outcomes, causes, scores, strict=True):
        stated = {"outcome": row.outcome, "cause": row.cause, "scores": row.scores}
        fresh = {"outcome": outcome, "cause": cause, "scores": own}
        if stated != fresh:
            yield from comparer.between(stated, fresh, row_label(row))


@dataclass(frozen=True)
class _Comparer:
    same_version: bool

    def between(self, stated: Any, fresh: Any, path: str) -> Iterator[str]:
        if isinstance(stated, BaseModel) and isinstance(fresh, BaseModel):
            for name, field in type(fresh).model_fields.items():
                # An earlier version's scorecard lacks the fields that were added since.
                if self.same_version or (name in stated.model_fields_set and name not in _PROSE):
                    below = f"{path}.{field.alias or name}".lstrip(".")
                    yield from self.between(getattr(stated, name), getattr(fresh, name), below)
        elif isinstance(stated, Mapping) and isinstance(fresh, Mapping):
            for key in {**stated, **fresh}:
                yield from self.between(stated.get(key), fresh.get(key), f"{path}.{key}")
        elif isinstance(stated, list) and isinstance(fresh, list):
            if path == "warnings":
                yield from (f"warnings: lacks {_shown(text)}" for text in fresh if text not in stated)
                return
            for at, (old, new) in enumerate(zip_longest(stated, fresh)):
                yield from self.between(old, new, f"{path}[{_label(new or old, at)}]")
        elif not _equal(stated, fresh):
            yield f"{path}: stated {_shown(stated)}, recomputed {_shown(fresh)}"


def _label(item: Any, position: int) -> str:
    if isinstance(item, Comparison):
        return f"{item.a}, {item.b}"
    return item.name if isinstance(item, System) else str(position)


def _equal(stated: Any, fresh: Any) -> bool:
    if isinstance(stated, float) and isinstance(fresh, float):
        return math.isclose(stated, fresh, rel_tol=1e-7, abs_tol=1e-9)  # Machines sum in different orders.
    return bool(stated == fresh)


def _shown(value: Any) -> str:
    if value is None:
        return "nothing"
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    text = json.dumps(plain, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
