"""Classifies why a question failed, from recorded evidence alone. The first rule that fits applies."""

from typing import NamedTuple

import numpy as np

from membench.outcomes.columns import ABSENT, CORRECT, ERROR, GRANULARITIES, UNJUDGED, WRONG
from membench.outcomes.rows import Rows, conclusive_passes
from membench.scoring.statistics import Array


class Cause(NamedTuple):
    title: str
    rule: str


CAUSES: dict[str, Cause] = {
    "leak": Cause(
        "Leaked another conversation",
        "A hit or the system's own answer came from another user's history. It earns nothing.",
    ),
    "infrastructure": Cause(
        "Infrastructure",
        "The system, the reader or the judge failed for good, or no verdict could be read. "
        "It is not counted as wrong.",
    ),
    "nothing_to_find": Cause(
        "Nothing to find",
        "The run has no judge, and the question has neither evidence nor a gold answer to look for. "
        "It is neither found nor missed.",
    ),
    "bad_gold": Cause("Known bad gold", "The loaded errata list this question's gold answer as faulty."),
    "judges_disagree": Cause(
        "Judges disagree",
        "Another judge, an earlier judging or the other direction of a double check accepted the answer.",
    ),
    "only_older_stored": Cause(
        "Only an older value stored",
        "The fact changed. The system's memories hold an older value, and none holds the current one.",
    ),
    "lost_in_writing": Cause(
        "Lost in writing",
        "The answer was said in the history, but none of the memories that the system lists holds its words.",
    ),
    "outdated": Cause(
        "Outdated fact served", "A superseded value was retrieved, and the current one was not."
    ),
    "did_not_decline": Cause(
        "Did not decline",
        "The question cannot be answered from the history, and the answer failed to say so.",
    ),
    "never_stored": Cause(
        "Never stored", "Going by ids alone, some gold evidence is behind none of the listed memories."
    ),
    "cut_by_budget": Cause(
        "Cut by the context size",
        "The answer was among the hits, but beyond the tokens that the reader is shown.",
    ),
    "not_retrieved": Cause("Not retrieved", "The search returned nothing, or no hit held the answer."),
    "partly_retrieved": Cause("Partly retrieved", "Some of the gold evidence was shown, but not all."),
    "words_cannot_tell": Cause(
        "Words cannot tell",
        "The gold's words are not those of its evidence, as with most dates, so no text can be tested for "
        "them. Without a judge it is neither found nor missed, for every system alike.",
    ),
    "right_session": Cause(
        "Right session, fact unconfirmed",
        "Hits came from every gold session, but they name no single turn and lack the gold's words, "
        "so the fact itself may not have been kept. Only runs from before 0.3 have this cause.",
    ),
    "misread": Cause(
        "Retrieved but misread", "The evidence for the answer was shown, yet the reply was wrong."
    ),
    "not_verbatim": Cause(
        "Retrieved, not word for word",
        "All the gold evidence was retrieved, but this run is decided by lexical match, which failed. "
        "Only runs from before 0.3 have this cause.",
    ),
    "unknown": Cause(
        "Unknown",
        "The system does not say where its answers or hits come from, or the data names no evidence.",
    ),
}


def cause(name: str) -> Cause:
    """Look up a cause by name. A scorecard may carry causes that this version does not know."""
    return CAUSES.get(name) or Cause(name, "Defined by another version of membench.")


def classify(rows: Rows) -> Array:
    """Return the position in CAUSES of each row's cause, or ABSENT where it has not failed."""
    fits = _rules(rows)
    failed = np.isin(rows.outcome, (WRONG, ERROR, UNJUDGED))
    first = np.select([fits[name] for name in CAUSES], list(range(len(CAUSES))))
    return np.where(failed, first, ABSENT)


def _rules(rows: Rows) -> dict[str, Array]:
    """Mark, for each cause, the rows that it fits."""
    recorded = rows.recorded
    never = np.zeros(len(recorded), dtype=bool)
    judged = rows.basis == "judge"
    by_ids = rows.basis == "evidence" and rows.found_test == "ids"
    told, untold = recorded.score("words_tell") == 1, recorded.score("words_tell") == 0
    named, worded = _by_ids(rows), _by_words(rows)
    # Words decide where they can tell. Elsewhere ids say what is missing, if the row can fail at all.
    by_words, explained = told & (not by_ids), ~rows.nothing_to_find
    losses = {
        name: explained & np.where(by_words, worded.get(name, never), named.get(name, never))
        for name in named | worded
    }
    disputed = never
    for number in conclusive_passes(rows):
        verdicts = recorded.passes[number]
        disputed = disputed | (verdicts.split if number == rows.pass_number else verdicts.verdict == CORRECT)
    return losses | {
        "leak": (recorded["leaks"] > 0) & (rows.outcome == WRONG) & ~rows.nothing_to_find,
        "infrastructure": rows.outcome != WRONG,
        "nothing_to_find": rows.nothing_to_find & ~untold,
        "bad_gold": recorded.by_question("faulty_gold") & ~rows.nothing_to_find & (not by_ids),
        "judges_disagree": disputed & ~rows.overridden,
        "did_not_decline": recorded.by_question("unanswerable") & judged & ~named["partly_retrieved"],
        "words_cannot_tell": untold & (rows.nothing_to_find | ~recorded.by_system("answers_itself")),
        "unknown": ~never,
    }


def _by_words(rows: Rows) -> dict[str, Array]:
    """Mark where the answer was lost, going by the text that was stored, retrieved and shown."""
    recorded = rows.recorded
    searched = ~recorded.by_system("answers_itself")
    shown, retrieved = recorded.score("answer_shown") == 1, recorded.score("answer_retrieved") == 1
    found = recorded["evidence_found"]
    partly = (found > 0) & (found < recorded["evidence_total"])
    return {
        "only_older_stored": recorded.score("only_older_stored") == 1,
        "lost_in_writing": recorded.score("answer_stored") == 0,
        "outdated": recorded["outdated_served"] & ~shown,
        "cut_by_budget": retrieved & ~shown,
        "not_retrieved": searched & ~retrieved & ~partly,
        "partly_retrieved": searched & ~retrieved,
        "misread": searched & shown & (rows.basis == "judge"),
    }


def _by_ids(rows: Rows) -> dict[str, Array]:
    """Mark where the evidence was lost, going by the sources that hits and memories name."""
    recorded = rows.recorded
    searched = ~recorded.by_system("answers_itself") & recorded.retrieves
    total, found = recorded["evidence_total"], recorded["evidence_found"]
    traced = searched & (total > 0) & (recorded["granularity"] != GRANULARITIES.index("none"))
    lacking, shown = traced & (found < total), traced & (found >= total)
    verbatim = recorded.score("lexical_match") == 1
    coarse = (recorded["granularity"] == GRANULARITIES.index("session")) & ~recorded.by_system("exempt")
    # The oracle is handed the evidence, so it returns nothing where the data names none.
    unguided = recorded.by_system("exempt") & ~(total > 0)
    empty = searched & (recorded["granularity"] == ABSENT) & ~unguided
    return {
        "outdated": recorded["outdated_served"],
        "never_stored": ~shown & (recorded["evidence_stored"] < total),
        "cut_by_budget": searched & ~shown & (recorded["evidence_cut"] > 0),
        "not_retrieved": (lacking & (found == 0)) | empty,
        "partly_retrieved": lacking,
        "right_session": shown & coarse & ~verbatim,
        "misread": shown & (rows.basis == "judge"),
        "not_verbatim": shown,
    }
