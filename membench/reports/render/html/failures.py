"""Chooses the failed questions that the HTML report shows side by side, within a limit of size."""

from dataclasses import dataclass, field

import numpy as np

from membench.outcomes.columns import CORRECT, ERROR, WRONG
from membench.reports.analysis.causes import cause
from membench.reports.names import short_names, shortened
from membench.reports.render.outcomes import outcome_word, shown_outcomes, shown_results
from membench.reports.scorecard import Report
from membench.reports.wording import category_name, counted
from membench.store.changes import ResultKey
from membench.store.results import get_detail, get_question

MOST_QUESTIONS = 200
MOST_CHARACTERS = 2_000_000  # Of all their text.
_LONGEST = 600  # Characters of any one text.
_FIRST = 3  # Of a system's hits, and of a question's turns of evidence.


@dataclass
class Side:
    """What one system did with a question."""

    system: str
    outcome: str
    word: str  # What this run calls the outcome.
    facts: dict[str, str]
    hits: list[tuple[bool, str]] = field(default_factory=list)  # Whether it is gold evidence, and its text.


@dataclass
class Failure:
    id: str
    question: str
    facts: dict[str, str]
    sides: list[Side]


@dataclass
class Failures:
    shown: list[Failure]
    note: str


def failures_of(report: Report) -> Failures:
    """Choose the failed questions to show: first those on which the contenders disagree."""
    rows, recorded = report.rows, report.rows.recorded
    asked = recorded["question"] * (int(recorded["repeat"].max(initial=0)) + 1) + recorded["repeat"]
    roles = np.array([system.role == "contender" for system in recorded.systems])
    watched = (roles if roles.any() else ~roles)[recorded["system"]]
    failed = np.unique(asked[watched & np.isin(shown_outcomes(rows), (WRONG, ERROR))])
    disputed = np.isin(failed, asked[watched & (rows.outcome == CORRECT)])
    shown, room = [], MOST_CHARACTERS
    for key in [*failed[disputed], *failed[~disputed]][:MOST_QUESTIONS]:
        failure = _failure(report, np.flatnonzero(asked == key))
        if (room := room - len(repr(failure))) < 0:
            break
        shown.append(failure)
    note = (
        f"Shown: {len(shown):,} of the {counted(len(failed), 'question')} that a contender failed, first "
        f"those that another got right. A report holds at most {MOST_QUESTIONS}, with {_LONGEST} characters "
        f"of each text and {MOST_CHARACTERS // 10**6} million in all. The run's bundle has everything."
    )
    return Failures(shown, note)


def _failure(report: Report, numbers: np.ndarray) -> Failure:
    card, db, found = report.card, report.db, list(shown_results(report, numbers))
    short = short_names(each.name for each in card.systems)
    sides = []
    for row in found:
        detail = db and get_detail(db, ResultKey(card.run.id, row["system"], row["repeat"], row["id"]))
        verdicts = (
            [each for each in detail.verdicts if each.pass_number == card.run.pass_number] if detail else []
        )
        facts = {
            "Answer": row.get("answer"),
            "Error": row.get("error"),
            "Cause": row.get("cause") and cause(row["cause"]).title,
            "Judge": " / ".join(vote["reply"] or "" for each in verdicts for vote in each.votes),
        }
        seen = [hit for hit in detail.hits if not hit.get("cut") and not hit.get("leak")] if detail else []
        word = outcome_word(row["outcome"], judged=card.judged) + " (overridden)" * bool(row.get("override"))
        hits = [(bool(hit.get("gold")), shortened(hit["text"], _LONGEST)) for hit in seen[:_FIRST]]
        sides.append(Side(short[row["system"]], row["outcome"], word, _stated(facts), hits))
    row = found[0]
    stored = db and get_question(db, card.run.id, row["id"])
    evidence = [turn for turn in stored.excerpt if turn["gold"]][:_FIRST] if stored else []
    facts = {
        "Gold answer": row.get("gold"),
        "Known fault in the gold": row.get("erratum"),
        **{f"Evidence {turn['id']}": f"{turn['speaker']}: {turn['text']}" for turn in evidence},
        "Category": category_name(row["category"]),
    }
    title = row["id"] + (f", repeat {row['repeat'] + 1}" if card.disclosure.repeats > 1 else "")
    return Failure(title, shortened(row.get("question", ""), _LONGEST), _stated(facts), sides)


def _stated(facts: dict[str, str | None]) -> dict[str, str]:
    return {name: shortened(text, _LONGEST) for name, text in facts.items() if text}
