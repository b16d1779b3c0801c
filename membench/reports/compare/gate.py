"""Decides whether a change to a memory system may be merged, from a run before it and a run after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from membench.errors import InputError
from membench.outcomes.columns import ABSENT
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.analysis.caveats import unchecked_by_first_release
from membench.reports.analysis.doubts import failed_judge_test
from membench.reports.analysis.summary import mean_of
from membench.reports.compare.conditions import fails_verification, mismatches
from membench.reports.compare.gate_checks import (
    ROUNDING,
    GateCheck,
    GateRules,
    Verdict,
    check_leaks,
    check_limits,
    check_score,
)
from membench.reports.compare.pairing import QuestionScores, headline_metric
from membench.reports.compare.releases import RECOMPUTED
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.reports.wording import counted, listed, stop_cause
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array

_QUESTIONS_LISTED = 10


class Change(NamedTuple):
    """A mean score before and after, over the questions that have both. Failures count as misses."""

    name: str
    questions: int
    before: float
    after: float


class ChangedQuestion(NamedTuple):
    id: str
    text: str
    before: float
    after: float
    cause: str  # Why it fails on the side where it is worse.


@dataclass(frozen=True)
class GatedSystem:
    name: str
    checks: list[GateCheck]
    changes: list[Change]  # Over all questions, then by category.
    regressed: int
    fixed: int
    most_regressed: list[ChangedQuestion]
    most_fixed: list[ChangedQuestion]


@dataclass(frozen=True, repr=False)
class GateResult:
    """The gate's decision. It is true if the change may go through, and prints as verdict and reasons."""

    base: str
    new: str
    metric: str
    candidate: Scorecard
    rules: GateRules
    systems: list[GatedSystem]
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        found = {check.verdict for system in self.systems for check in system.checks}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @property
    def passed(self) -> bool:
        return all(self.rules.accepts(check) for system in self.systems for check in system.checks)

    @property
    def headline(self) -> str:
        sentence = f"{self.verdict.capitalize()}: {self.new} against {self.base}."
        if self.verdict != "inconclusive" or not self.rules.allow_inconclusive:
            return sentence
        return f"{sentence} {'That is allowed' if self.passed else 'What was not measured is never allowed'}."

    @property
    def reasons(self) -> list[str]:
        return [
            f"{system.name}, {check.name}: {check.verdict}. {check.reason}"
            for system in self.systems
            for check in system.checks
        ]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.reasons, *self.notes])


def run_gate(base: Report, new: Report, rules: GateRules, systems: Sequence[str] = ()) -> GateResult:
    """Gate the named systems, or every contender of the baseline. Raises `InputError` if it cannot."""
    sides = _side_names(base.card, new.card)
    _require_same_conditions([base.card, new.card], sides)
    names = _paired_names(base.card, new.card, sides, systems)
    metric_name = headline_metric([base.rows, new.rows])
    gated = []
    for name in names:
        before, after = (QuestionScores.of(each.rows, name, metric_name) for each in (base, new))
        for side, scores in zip(sides, (before, after), strict=True):
            if scores.lacks_metric:
                raise InputError(
                    f"{name} has no {metric(metric_name).title} in {side}, so the runs cannot be compared. "
                    "Its hits must name their sources in both, or both runs need a judge."
                )
        checks = [
            check_score(before, after, rules.margin, len(names)),
            *check_leaks(before, after),
            *check_limits(new.card.system(name), rules, ran_here=new.card.run.kind != "answers"),
            *_check_finished([base.card, new.card], sides, name),
        ]
        gains = after.gains_over(before)
        worse, better = (_largest_first(sign * gains) for sign in (-1, 1))
        gated.append(
            GatedSystem(
                name=name,
                checks=checks,
                changes=list(_changes(before, after)),
                regressed=len(worse),
                fixed=len(better),
                most_regressed=_questions(new, name, worse, before, after),
                most_fixed=_questions(base, name, better, before, after),
            )
        )
    notes = list(dict.fromkeys(_notes(base.card, new.card, sides, names)))
    return GateResult(sides[0], sides[1], metric_name, new.card, rules, gated, notes)


def _side_names(base: Scorecard, new: Scorecard) -> list[str]:
    runs = (base.run, new.run)
    shared = base.run.name == new.run.name
    return [f"{run.name} ({run.id})" if run.name and shared else run.name or run.id for run in runs]


def _require_same_conditions(cards: list[Scorecard], sides: list[str]) -> None:
    for card, side in zip(cards, sides, strict=True):
        if fails_verification(card):
            raise InputError(f"The scorecard of {side} fails verification. `membench verify` says where.")
        if card.disclosure.race:
            raise InputError(f"{side} ran with --until-settled. Resume it to the full run, and gate that.")
    if found := mismatches(cards):
        differences = (str(mismatch._replace(runs=sides)) for mismatch in found)
        raise InputError("\n".join(["The runs were made under different conditions.", *differences]))


def _paired_names(base: Scorecard, new: Scorecard, sides: list[str], wanted: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(wanted)) or [each.name for each in base.contenders]
    if not names:
        raise InputError(f"{sides[0]} has only controls. Name the system to gate with --system.")
    for card, side in zip((base, new), sides, strict=True):
        present = [system.name for system in card.systems]
        if missing := [name for name in names if name not in present]:
            raise InputError(
                f"{side} has no system {listed(missing)}, only {listed(present)}. Systems are paired by "
                "name: give both the same label=, or choose among them with --system."
            )
    for name in names:
        if base.system(name).exempt != new.system(name).exempt:
            raise InputError(f"{name} is exempt from k and the context size in only one of the runs.")
    return names


def _check_finished(cards: list[Scorecard], sides: list[str], name: str) -> Iterator[GateCheck]:
    for card, side in zip(cards, sides, strict=True):
        run, counts = card.run, card.system(name).counts
        if counts.pending and not (counts.unjudged and _paused_by_its_judge(card)):
            cause = stop_cause(run.state, run.stop_reason)
            reason = f"{side} is unfinished, and its state is {run.state}. {cause}".strip()
            yield GateCheck("completeness", "inconclusive", reason, unmeasured=True)


def _paused_by_its_judge(card: Scorecard) -> bool:
    names = [*card.judging.models, card.judging.endpoint] if card.judging else []
    return card.run.state == "paused" and any(name in (card.run.stop_reason or "") for name in names if name)


def _changes(before: QuestionScores, after: QuestionScores) -> Iterator[Change]:
    both = ~np.isnan(after.gains_over(before))
    parts = [(name, both & (before.categories == name)) for name in sorted(set(before.categories))]
    for name, part in [("All", both), *(parts if len(parts) > 1 else [])]:
        if part.any():
            old, new = (mean_of(each.scores[part]) or 0.0 for each in (before, after))
            yield Change(name, int(part.sum()), old, new)


def _largest_first(gains: Array) -> list[int]:
    return sorted(np.flatnonzero(gains > ROUNDING).tolist(), key=lambda at: -gains[at])


def _questions(
    worse_side: Report, name: str, positions: list[int], before: QuestionScores, after: QuestionScores
) -> list[ChangedQuestion]:
    rows, recorded = worse_side.rows, worse_side.rows.recorded
    own = rows.of_system[[system.name for system in recorded.systems].index(name)]
    numbers = {question.id: number for number, question in enumerate(recorded.questions)}
    unfailed = classify(rows) == ABSENT
    found = []
    for at in positions[:_QUESTIONS_LISTED]:
        repeats = own[recorded["question"][own] == numbers[before.ids[at]]]
        row = next(worse_side.results(repeats[[np.argmin(unfailed[repeats])]]))
        cause = CAUSES[row["cause"]].title if row.get("cause") else "A lower score"
        if row.get("error"):
            cause = f"Error: {row['error']}"
        scores = float(before.scores[at]), float(after.scores[at])
        found.append(ChangedQuestion(row["id"], row.get("question", ""), *scores, cause))
    return found


def _notes(base: Scorecard, new: Scorecard, sides: list[str], names: list[str]) -> Iterator[str]:
    if base.run.id == new.run.id:
        yield "Both sides are the same run, so the scores could not have differed."
    yield from unchecked_by_first_release([base, new])
    for card, side in zip((base, new), sides, strict=True):
        yield from (f"{side}: {text}" for text in card.warnings if text.startswith(RECOMPUTED))
        if test := failed_judge_test(card):
            yield f"Do not rely on this: the judge of {side} failed its {test}. Judge both runs again."
        for name in names:
            if errors := card.system(name).counts.error:
                yield f"{name} has {counted(errors, 'error')} in {side}. Its own errors count as wrong."
        if overrides := card.disclosure.overrides:
            yield f"A user's labels changed {counted(overrides, 'outcome')} in {side}."
    if others := [each.name for each in new.contenders if each.name not in names]:
        yield f"Not gated: {listed(others)}."
