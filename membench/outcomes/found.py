"""Decides whether each question was found or missed, in a run without a judge."""

import numpy as np

from membench.outcomes.columns import ABSENT, CORRECT, Columns, Recorded
from membench.records import Basis, FoundTest, Granularity
from membench.scoring.statistics import Array


def found_test(recorded: Recorded) -> FoundTest | None:
    """Choose how evidence is looked for in this run: by content or by ids. None if none is marked.

    Rows from before 0.3 record only the ids that hits named, so a run with any of them goes by ids.
    """
    traced = ~np.isnan(recorded.score("words_tell"))
    has_evidence = _in_any_row(recorded, traced | (recorded["evidence_total"] > 0))
    if not (recorded.retrieves and has_evidence.any()):
        return None
    return "ids" if (recorded.done & has_evidence & ~traced).any() else "content"


def keyless_basis(recorded: Recorded, granularity: list[Granularity | None]) -> Basis:
    """Choose what decides outcomes: the evidence if every system can be tested, or else lexical match."""
    return "evidence" if found_test(recorded) and all(_testable(recorded, granularity)) else "lexical"


def decided_without_judge(recorded: Recorded, basis: Basis) -> Array:
    """Return 1 for each row that was found, 0 if missed, and NaN if there is nothing to look for."""
    lexical = recorded.score("lexical_match")
    if basis == "lexical":
        return lexical
    if found_test(recorded) == "content":
        return np.where(np.isnan(recorded.score("words_tell")), lexical, recorded.score("answer_shown"))
    total = recorded["evidence_total"]
    found = (total > 0) & (recorded["evidence_found"] >= total)
    return np.where(_in_any_row(recorded, total > 0), found, lexical)


def keyless_rates(recorded: Recorded, granularity: list[Granularity | None]) -> Columns:
    """Compute both `found_rate` and `lexical_match`, so that no rival changes a system's figures."""
    testable = np.array(_testable(recorded, granularity), dtype=bool)[recorded["system"]]
    found = decided_without_judge(recorded, "evidence" if recorded.retrieves else "lexical")
    rates = {
        "found_rate": np.where(testable, found, np.nan),
        "lexical_match": recorded.score("lexical_match"),
    }
    label = recorded["override"]
    return {
        name: np.where(
            recorded.done & ~np.isnan(column), np.where(label == ABSENT, column, label == CORRECT), np.nan
        )
        for name, column in rates.items()
    }


def _testable(recorded: Recorded, granularity: list[Granularity | None]) -> list[bool]:
    """Say which systems can be given the run's test. Ids work only for those whose hits name turns."""
    if found_test(recorded) == "content" or not recorded.retrieves:
        return [True] * len(recorded.systems)
    return [
        (given in (None, "turn") or system.exempt)
        and not (system.answers_itself and system.role == "contender")
        for system, given in zip(recorded.systems, granularity, strict=True)
    ]


def _in_any_row(recorded: Recorded, holds: Array) -> Array:
    """Mark every row of each question for which `holds` is true in some row."""
    question = recorded["question"]
    return np.asarray(np.bincount(question, holds)[question] > 0)
