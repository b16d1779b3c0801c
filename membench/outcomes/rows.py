"""Derives each row's outcome and scores from what was recorded. Nothing else decides an outcome."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from membench.outcomes.columns import (
    ABSENT,
    CORRECT,
    ERROR,
    ERROR_PHASES,
    GRANULARITIES,
    PENDING,
    STATUSES,
    UNJUDGED,
    WRONG,
    Columns,
    Recorded,
)
from membench.outcomes.found import decided_without_judge, found_test, keyless_basis, keyless_rates
from membench.outcomes.provoked import fall_on_misses
from membench.outcomes.stored import read_recorded
from membench.records import Basis, FoundTest, Granularity
from membench.scoring.metrics import metric
from membench.scoring.statistics import Array
from membench.store.database import Database
from membench.store.tables import Run

RATES: dict[Basis, str] = {"judge": "accuracy", "evidence": "found_rate", "lexical": "lexical_match"}
_DEPENDS_ON_ORDER = re.compile(r"mrr|ndcg|_at_\d")
_WHOLE_HISTORY = 0.9
_ENOUGH_VERDICTS = 0.75  # Of the headline pass's, for an earlier pass to conclude anything.


@dataclass(frozen=True)
class Rows:
    """Derived outcomes and scores. Every array has one entry for each row of `recorded`."""

    recorded: Recorded
    pass_number: int | None
    basis: Basis
    granularity: list[Granularity | None]  # By system. None for one that never retrieved anything.
    outcome: Array  # A position in `columns.OUTCOMES`.
    overridden: Array  # The user's label changed the outcome.
    nothing_to_find: Array  # Without a judge, and with no words of the answer to look for.
    scores: Columns

    @property
    def rate(self) -> str:
        """The name of the metric that is the share of right outcomes: accuracy, Found or lexical match."""
        return RATES[self.basis]

    @cached_property
    def found_test(self) -> FoundTest | None:
        return found_test(self.recorded)

    @cached_property
    def metrics(self) -> Columns:
        """Each row's value of every metric that is a mean over rows."""
        if self.basis == "judge":
            rates = {self.rate: np.where(self.outcome <= WRONG, self.outcome == CORRECT, np.nan)}
        else:
            rates = keyless_rates(self.recorded, self.granularity)
        return rates | {name: column for name, column in self.scores.items() if name not in rates}

    @cached_property
    def leaked(self) -> Array:
        return np.asarray(self.recorded["leaks"] > 0)

    @cached_property
    def at_fault(self) -> Array:
        """The rows on which the system itself failed, leaked or provoked a failure. An outage is not one."""
        return np.asarray(self._failed | self.leaked | self.provoked)

    @cached_property
    def provoked(self) -> Array:
        """The rows that the reader or judge failed on, where that happened mostly on the system's misses."""
        lost = np.isin(self.outcome, (ERROR, UNJUDGED)) & ~self._failed
        if not lost.any():
            return np.zeros_like(lost)
        found, scored = _had_the_answer(self.recorded), self.outcome <= WRONG
        for own in self.of_system:
            lost[own] &= fall_on_misses(found[own][lost[own]], found[own][scored[own]])
        return np.asarray(lost)

    @cached_property
    def _failed(self) -> Array:
        recorded, phase = self.recorded, self.recorded["error_phase"]
        # Where the phase is not stated, a context shows that the search had succeeded.
        searched = np.where(
            phase == ABSENT, ~np.isnan(recorded["context_tokens"]), phase == ERROR_PHASES.index("answer")
        )
        reader_failed = searched & ~recorded.by_system("answers_itself") & (self.basis == "judge")
        return np.asarray((self.outcome == ERROR) & ~reader_failed)

    @cached_property
    def of_system(self) -> list[Array]:
        """The numbers of each system's rows."""
        system = self.recorded["system"]
        return [np.flatnonzero(system == index) for index in range(len(self.recorded.systems))]

    @cached_property
    def headline(self) -> str:
        """The metric that ranks the run: the benchmark's own if every contender has it, or else `rate`."""
        recorded = self.recorded
        if self.basis == "judge":
            return recorded.judged_headline if recorded.judged_headline in self.metrics else self.rate
        wanted = recorded.keyless_headline if recorded.retrieves else "f1"
        if wanted is None or wanted not in self.metrics:
            return self.rate
        lacking = any(
            recorded.done[own].any() and np.isnan(self.metrics[wanted][own]).all()
            for system, own in zip(recorded.systems, self.of_system, strict=True)
            if system.role == "contender"
        )
        return self.rate if lacking else wanted


def load_rows(db: Database, run: Run) -> Rows:
    return settle(read_recorded(db, run))


def is_whole(recorded: Recorded, pass_number: int) -> bool:
    """Say whether the judging pass has reached every answer."""
    return bool((recorded.passes[pass_number].verdict[recorded.done] != ABSENT).all())


def verdict_count(recorded: Recorded, pass_number: int) -> int:
    return int(np.isin(recorded.passes[pass_number].verdict, (CORRECT, WRONG)).sum())


def successive_headlines(
    passes: Iterable[tuple[int, int, bool]], *, first_imported: bool = False
) -> list[int]:
    """List the passes that became the headline in turn, from each one's number, verdicts and wholeness.

    A pass with fewer verdicts never replaces the current one. Nor does one that was stopped part-way
    replace a whole pass that has verdicts, or its moment of stopping could be chosen.
    An imported first pass sets no number to reach, or one unjudged answer would keep a vendor's own verdicts.
    """
    numbers, most, has_whole = [], 0, False
    for number, verdicts, whole in sorted(passes):
        if verdicts >= most and (whole or not has_whole):
            numbers.append(number)
            most = min(verdicts, 1) if first_imported and number == 1 else verdicts
            has_whole = whole and verdicts > 0
    return numbers


def leading_passes(recorded: Recorded) -> list[int]:
    """List the passes that have been the headline pass, oldest first."""
    return successive_headlines(
        ((n, verdict_count(recorded, n), is_whole(recorded, n)) for n in recorded.passes),
        first_imported=recorded.first_pass_imported,
    )


def conclusive_passes(rows: Rows) -> list[int]:
    """List the passes whose verdicts are used. The others are disclosed, and change nothing."""
    if rows.pass_number is None:
        return []
    recorded = rows.recorded
    enough = max(1, _ENOUGH_VERDICTS * verdict_count(recorded, rows.pass_number))
    return [number for number in leading_passes(recorded) if verdict_count(recorded, number) >= enough]


def count_overrides(rows: Rows) -> int:
    """Count the user's labels that change an outcome, or contradict a verdict of another pass in use."""
    label, found = rows.recorded["override"], rows.overridden
    for number in conclusive_passes(rows):
        verdict = rows.recorded.passes[number].verdict
        found = found | (rows.recorded.done & (label != ABSENT) & (verdict != label))
    return int(found.sum())


def headline_pass(recorded: Recorded) -> int | None:
    """Return the one judging pass behind the figures, or None without a judge. Passes are never mixed."""
    return max(leading_passes(recorded), default=None)


def settle(recorded: Recorded, pass_number: int | None = None) -> Rows:
    """Derive each row's outcome and scores, under the headline judging pass or the one that is named."""
    number = headline_pass(recorded) if pass_number is None else pass_number
    granularity = [_coarsest(recorded, index) for index in range(len(recorded.systems))]
    scores = _applicable_scores(recorded, granularity)
    answer_leaked = (recorded["leaks"] > 0) & recorded.by_system("answers_itself")
    basis: Basis
    if number is None:
        basis = keyless_basis(recorded, granularity)
        found = decided_without_judge(recorded, basis)
        decided, nothing_to_find = np.where(found == 1, CORRECT, WRONG), recorded.done & np.isnan(found)
    else:
        basis, verdict = "judge", recorded.passes[number].verdict
        decided = np.where(verdict == ABSENT, PENDING if recorded.active else UNJUDGED, verdict)
        decided = np.where(answer_leaked, WRONG, decided)
        nothing_to_find = np.zeros(len(recorded), dtype=bool)

    override = recorded["override"]
    overridden = recorded.done & (override != ABSENT) & (override != decided) & ~nothing_to_find
    if number is not None:
        for name, column in recorded.passes[number].scores.items():
            earned = np.where(answer_leaked, column * 0, column)
            follows = _follows_outcome(recorded, name)
            scores[name] = np.where(overridden & follows, override == CORRECT, earned)
    undone = np.where(recorded["status"] == STATUSES.index("error"), ERROR, PENDING)
    outcome = np.where(recorded.done, np.where(overridden, override, decided), undone)
    return Rows(recorded, number, basis, granularity, outcome, overridden, nothing_to_find, scores)


def _follows_outcome(recorded: Recorded, score: str) -> Array | bool:
    """Mark the rows in which a judge's score restates the outcome, so that an override changes it too."""
    if score == "abstention_accuracy":
        return recorded.by_question("unanswerable")
    return score == recorded.judged_headline


def _coarsest(recorded: Recorded, system: int) -> Granularity | None:
    code = int(recorded["granularity"][recorded["system"] == system].max(initial=ABSENT))
    return None if code == ABSENT else GRANULARITIES[code]


def _applicable_scores(recorded: Recorded, granularity: list[Granularity | None]) -> Columns:
    """Return the scores without those that need finer sources, or a ranking, than the system gives."""
    scores = {name: np.where(np.isfinite(column), column, np.nan) for name, column in recorded.scores.items()}
    for index, (system, given) in enumerate(zip(recorded.systems, granularity, strict=True)):
        own = recorded["system"] == index
        unranked = system.exempt and _hands_over_everything(scores, own)
        for name, column in scores.items():
            needs = metric(name).needs
            too_coarse = needs and given and GRANULARITIES.index(given) > GRANULARITIES.index(needs)
            blind = needs and not recorded.retrieves
            if too_coarse or blind or (unranked and _DEPENDS_ON_ORDER.search(name)):
                column[own] = np.nan
    return {name: column for name, column in scores.items() if not np.isnan(column).all()}


def _hands_over_everything(scores: Columns, own: Array) -> bool:
    shares = scores["history_share"][own] if "history_share" in scores else np.array([])
    shares = shares[~np.isnan(shares)]
    return bool(len(shares) and np.median(shares) >= _WHOLE_HISTORY)


def _had_the_answer(recorded: Recorded) -> Array:
    """Return 1 where the system's own output held the answer, 0 where not, and NaN where nothing shows."""
    total = recorded["evidence_total"]
    by_ids = np.where(total > 0, recorded["evidence_found"] >= total, np.nan)
    by_evidence = np.where(recorded.score("words_tell") == 1, recorded.score("answer_shown"), by_ids)
    f1 = recorded.score("f1")
    by_own_answer = np.where(recorded.by_system("answers_itself") & ~np.isnan(f1), f1 >= 0.5, np.nan)
    return np.asarray(np.fmax.reduce([by_evidence, by_own_answer, recorded.score("lexical_match")]))
