"""Finds the questions of a user's own data whose gold, rather than the systems, may be at fault."""

from typing import NamedTuple

import numpy as np

from membench.benchmarks.protocol import OWN_DATA
from membench.outcomes.columns import WRONG
from membench.reports.render.sections import Table
from membench.reports.scorecard import Report
from membench.scoring.text import lexical_match

_DECLINED = "not mentioned"


class Suspect(NamedTuple):
    id: str
    question: str
    gold: str
    why: str


def suspect_golds(report: Report) -> list[Suspect]:
    """List the questions that `full-context` always fails, or that every system gets wrong alike."""
    if report.card.disclosure.dataset.name != OWN_DATA:
        return []
    rows, recorded = report.rows, report.rows.recorded
    systems, system, question = recorded.systems, recorded["system"], recorded["question"]
    missed = (rows.outcome == WRONG) & ~rows.nothing_to_find
    seeing = np.isin(system, [at for at, s in enumerate(systems) if s.role == "contender" or s.exempt])
    whole = np.isin(system, [at for at, s in enumerate(systems) if s.adapter == "full-context"])

    def always_missed(among: np.ndarray) -> set[int]:
        return set(question[among & missed].tolist()) - set(question[among & ~missed].tolist())

    by_whole = always_missed(whole)
    by_all = always_missed(seeing) if report.card.judged and len(set(system[seeing].tolist())) > 1 else set()
    found = []
    for position in sorted(by_whole | by_all):
        own = np.flatnonzero((question == position) & (whole if position in by_whole else seeing))
        results = list(report.results(own))
        first, answers = results[0], [result.get("answer") or "" for result in results]
        shortest = min(answers, key=len)
        if position in by_whole:
            why = f"full-context answers: {shortest}" if shortest else "The whole history lacks its words."
        elif _DECLINED not in shortest.lower() and all(lexical_match(shortest, each) for each in answers):
            why = f"Every system answers: {shortest}"
        else:
            continue
        found.append(Suspect(first["id"], first.get("question", ""), first.get("gold", ""), why))
    return found


def suspects_table(suspects: list[Suspect], run_id: str) -> Table:
    how = f"Check each: membench review {run_id} --question ID, with --gold TEXT or --drop, repairs one."
    rows = [[id_, *(text[:200] for text in texts)] for id_, *texts in suspects]
    return Table("Suspect golds", ["Id", "Question", "Gold", "Why"], rows, [how])
