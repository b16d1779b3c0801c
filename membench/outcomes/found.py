"""Decides found or missed in a run without a judge."""

import numpy as np

from membench.outcomes.columns import ABSENT, CORRECT, Columns, Recorded
from membench.records import Basis, FoundTest, Granularity
from membench.scoring.statistics import Array


def found_test(recorded: Recorded) -> FoundTest | None:
    """The one test that every row can be given, or None if no row has evidence.

    Rows from before 0.3 record only the ids that hits named, so a run with any of them goes by ids.
    """
    traced = ~np.isnan(recorded.score("words_tell"))
    has_evidence = _in_any_row(recorded, traced | (recorded["evidence_total"] > 0))
    if not (recorded.retrieves and has_evidence.any()):
        return None
    return "ids" if (recorded.done & has_evidence & ~traced).any() else "content"


def keyless_basis(recorded: Recorded, granularity: list[Granularity | None]) -> Basis:
    return "evidence" if found_test(recorded) and all(_testable(recorded, granularity)) else "lexical"


def decided_without_judge(recorded: Recorded, basis: Basis) -> Array:
    """1 or 0, or NaN where there is nothing to look for."""
    lexical = recorded.score("lexical_match")
    if basis == "lexical":
        return lexical
    if found_test(recorded) == "content":
        return np.where(np.isnan(recorded.score("words_tell")), lexical, recorded.score("answer_shown"))
    total = recorded["evidence_total"]
    found = (total > 0) & (recorded["evidence_found"] >= total)
    return np.where(_in_any_row(recorded, total > 0), found, lexical)


def keyless_rates(recorded: Recorded, granularity: list[Granularity | None]) -> Columns:
    """Both tests, each under its own name, so that no rival changes a system's figures."""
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
    """By system. Content can be tested for all, and ids only for those that name the turn behind each hit."""
    if found_test(recorded) == "content" or not recorded.retrieves:
        return [True] * len(recorded.systems)
    return [
        (given in (None, "turn") or system.exempt)
        and not (system.answers_itself and system.role == "contender")
        for system, given in zip(recorded.systems, granularity, strict=True)
    ]


def _in_any_row(recorded: Recorded, holds: Array) -> Array:
    """For each row, whether it holds in some row of the same question."""
    question = recorded["question"]
    return np.asarray(np.bincount(question, holds)[question] > 0)
