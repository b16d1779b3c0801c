"""Classifies why a question failed, from recorded evidence alone. The first rule that fits applies."""

from typing import NamedTuple

import numpy as np

from membench.outcomes.columns import ABSENT, CORRECT, ERROR, GRANULARITIES, UNJUDGED, WRONG
from membench.outcomes.rows import Rows
from membench.scoring.statistics import Array


class Cause(NamedTuple):
    title: str
    rule: str


CAUSES: dict[str, Cause] = {
    "leak": Cause(
        "Leaked another case",
        "A hit or the system's own answer came from another user's history. It earns nothing.",
    ),
    "infrastructure": Cause(
        "Infrastructure", "A call failed for good, or no verdict could be read. It is not counted as wrong."
    ),
    "nothing_to_find": Cause(
        "Nothing to find",
        "The run has no judge, and the question has neither evidence nor a gold answer to look for. "
        "It is left out of the found rate.",
    ),
    "bad_gold": Cause("Known bad gold", "The loaded errata list this question's gold answer as faulty."),
    "judges_disagree": Cause(
        "Judges disagree",
        "Another judge, another judging pass or the other direction of a double check accepted the answer.",
    ),
    "outdated": Cause(
        "Outdated fact served", "A superseded value was retrieved, and the current one was not."
    ),
    "did_not_decline": Cause(
        "Did not decline",
        "The question cannot be answered from the history, and the answer failed to say so.",
    ),
    "never_stored": Cause(
        "Never stored", "The system lists its memories, and some gold evidence is in none of them."
    ),
    "cut_by_budget": Cause(
        "Cut by the context budget", "Gold evidence was among the top k hits, but over the context budget."
    ),
    "not_retrieved": Cause(
        "Not retrieved", "The search returned nothing, or no hit that was shown came from the gold evidence."
    ),
    "partly_retrieved": Cause("Partly retrieved", "Some of the gold evidence was shown, but not all."),
    "right_session": Cause(
        "Right session, fact unconfirmed",
        "Hits came from every gold session, but they name no single turn and lack the gold's words, "
        "so the fact itself may not have been kept.",
    ),
    "misread": Cause("Retrieved but misread", "All the gold evidence was shown, yet the answer was wrong."),
    "not_verbatim": Cause(
        "Retrieved, not word for word",
        "All the gold evidence was retrieved, but this run is decided by lexical match, which failed.",
    ),
    "unknown": Cause(
        "Unknown",
        "The system does not say where its answers or hits come from, or the data names no evidence.",
    ),
}


def cause(name: str) -> Cause:
    """A scorecard may carry causes that this version does not know."""
    return CAUSES.get(name) or Cause(name, "Defined by another version of membench.")


def classify(rows: Rows) -> Array:
    """Each row's position in CAUSES, or ABSENT if it has not failed."""
    fits = _rules(rows)
    failed = np.isin(rows.outcome, (WRONG, ERROR, UNJUDGED))
    first = np.select([fits[name] for name in CAUSES], list(range(len(CAUSES))))
    return np.where(failed, first, ABSENT)


def _rules(rows: Rows) -> dict[str, Array]:
    recorded = rows.recorded
    never = np.zeros(len(recorded), dtype=bool)
    judged = rows.basis == "judge"
    searched = ~recorded.by_system("answers_itself") & recorded.retrieves
    total, found = recorded["evidence_total"], recorded["evidence_found"]
    traced = searched & (total > 0) & (recorded["granularity"] != GRANULARITIES.index("none"))
    lacking, shown = traced & (found < total), traced & (found >= total)
    verbatim = recorded.scores.get("lexical_match", never) == 1
    coarse = (recorded["granularity"] == GRANULARITIES.index("session")) & ~recorded.by_system("exempt")
    # The oracle is handed the evidence, so it returns nothing where the data names none.
    unguided = never if recorded.legacy_rules else recorded.by_system("exempt") & ~(total > 0)
    empty = searched & (recorded["granularity"] == ABSENT) & ~unguided
    disputed = never
    for number, verdicts in recorded.passes.items():
        disputed = disputed | (verdicts.split if number == rows.pass_number else verdicts.verdict == CORRECT)
    return {
        "leak": (recorded["leaks"] > 0) & (rows.outcome == WRONG) & ~rows.nothing_to_find,
        "infrastructure": rows.outcome != WRONG,
        "nothing_to_find": rows.nothing_to_find,
        "bad_gold": recorded.by_question("faulty_gold") & (rows.basis != "evidence"),
        "judges_disagree": disputed & ~rows.overridden,
        "outdated": recorded["outdated_served"],
        "did_not_decline": recorded.by_question("unanswerable") & judged & ~lacking,
        "never_stored": ~shown & (recorded["evidence_stored"] < total),
        "cut_by_budget": searched & ~shown & (recorded["evidence_cut"] > 0),
        "not_retrieved": (lacking & (found == 0)) | empty,
        "partly_retrieved": lacking,
        "right_session": shown & coarse & ~verbatim,
        "misread": shown & judged,
        "not_verbatim": shown,
        "unknown": ~never,
    }
