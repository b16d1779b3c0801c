"""Recomputes a scorecard from its question rows, with no database or network, and names what differs."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from pydantic import BaseModel

from membench import __version__
from membench.outcomes.columns import OUTCOMES, decode
from membench.outcomes.rows import Rows
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.analysis.question_rows import known_scores
from membench.reports.compare import cross_checks, race_checks, releases
from membench.reports.data.scorecard_file import flaws, row_label
from membench.reports.model import Comparison, Scorecard, System
from membench.reports.scorecard import Report
from membench.reports.wording import counted

LIMITS = (
    "Verifying does not prove that the run took place, or that its answers, verdicts, times and costs "
    "are genuine: to test that, repeat the run."
)
UNCHECKED = "The file's own warning, which was not checked: "
# Versions may word these differently, so they are checked only by the version that wrote them.
_PROSE = {"sentence", "warnings", "coverage_reasons", "published"}
_LONGEST_VALUE = 300
_MOST_LINES = 20
_QUESTION_SET = "disclosure.questions_sha256"  # It is recomputed like a figure, but no rule changes it.


@dataclass(frozen=True)
class Verification:
    differences: list[str]  # Any of these fails it.
    changes: list[str]  # Where today's rules give other figures than an earlier release stated.
    summary: str

    @property
    def ok(self) -> bool:
        return not self.differences

    @property
    def lines(self) -> list[str]:
        """The first differences or, if there are none, the first changes."""
        found = self.differences or self.changes
        more = len(found) - _MOST_LINES
        return found[:_MOST_LINES] + [f"... and {more:,} more."] * (more > 0)


def verify(card: Scorecard) -> Verification:
    """Check a scorecard against its question rows. An earlier release's figures may differ by rule."""
    differences, changes = list(flaws(card)), list[str]()
    if not differences:
        differences, changes = _compare(card)
    return Verification(differences, changes, _summary(card, differences, changes))


def _compare(card: Scorecard) -> tuple[list[str], list[str]]:
    """Return the differences that fail the scorecard, and those that a change of rules can explain."""
    current = releases.with_todays_costs(card)
    report = Report.of_scorecard(current).recomputed()
    stated, fresh = card.model_copy(update={"questions": []}), report.card
    fresh.written_by = card.written_by
    figures = list(_Comparer(card.written_by == __version__).between(stated, fresh, ""))
    outcomes = list(_row_differences(card, report.rows))
    decisions = list(race_checks.other_decisions(card, report.rows.recorded))
    stopping, disagreements = race_checks.contradictions(card), cross_checks.contradictions(current)
    if releases.written_earlier(card):
        question_set = [line for line in figures if line.startswith(_QUESTION_SET)]
        return [*stopping, *disagreements, *question_set], [*figures, *decisions, *outcomes]
    if releases.made_earlier(card):  # It was stopped by that release's rules.
        return [*stopping, *outcomes, *disagreements, *figures], decisions
    return [*stopping, *decisions, *outcomes, *disagreements, *figures], []


def _summary(card: Scorecard, differences: list[str], changes: list[str]) -> str:
    rows = counted(len(card.questions), "question row")
    if differences:
        return f"Not consistent: {counted(len(differences), 'difference')}."
    if changes:
        return (
            f"Its disclosure agrees with its {rows}, but it is from an earlier release, and today's rules "
            f"give another result in {counted(len(changes), 'place')}. What it states there is not "
            "confirmed, and membench shows only the recomputed figures."
        )
    summary = f"Consistent: every count, metric, interval and verdict follows from the {rows}."
    if card.disclosure.race:
        replayed = "Replaying the stopping rule gives the same decisions."
        filtered = "It is filtered, so the stopping rule was not replayed."
        summary += f" {replayed if race_checks.can_replay(card) else filtered}"
    if card.disclosure.looks > 1:
        summary += f" Its verdict allows for {card.disclosure.looks} looks at a sample that was extended."
    if card.reproductions:
        summary += " What it says of repeats was not checked: compare it with them."
    if card.written_by != __version__:
        summary += " Another version of membench wrote it, so its sentences and warnings were not checked."
    return summary


def _row_differences(card: Scorecard, rows: Rows) -> Iterator[str]:
    outcomes, causes = decode(rows.outcome, OUTCOMES), decode(classify(rows), list(CAUSES))
    scores = known_scores(rows.scores, np.arange(len(card.questions)))
    comparer = _Comparer(same_version=True)
    for at, row in enumerate(card.questions):
        stated: dict[str, Any] = {"outcome": row.outcome, "cause": row.cause, "scores": row.scores}
        fresh: dict[str, Any] = {"outcome": outcomes[at], "cause": causes[at], "scores": scores[at]}
        if row.cannot_tell or card.written_by == __version__:  # Earlier releases did not write the mark.
            stated["cannot_tell"], fresh["cannot_tell"] = row.cannot_tell, bool(rows.nothing_to_find[at])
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
            for key in {**stated, **fresh} if self.same_version else stated:
                yield from self.between(stated.get(key), fresh.get(key), f"{path}.{key}")
        elif isinstance(stated, list) and isinstance(fresh, list):
            if path == "warnings":
                given = {text.removeprefix(UNCHECKED) for text in stated}
                yield from (f"warnings: lacks {_shown(text)}" for text in fresh if text not in given)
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
