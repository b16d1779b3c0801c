"""Works out what each judging pass concludes, and whether the passes agree."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from math import isclose
from typing import Literal, NamedTuple

import numpy as np

from membench.outcomes.columns import ABSENT, CORRECT, WRONG
from membench.outcomes.rows import Rows, conclusive_passes, is_whole, settle
from membench.reports.analysis.ranking import Ranking
from membench.reports.analysis.summary import mean_of
from membench.reports.model import Judging, PassResult, Scorecard, Survival
from membench.reports.wording import listed, percent
from membench.scoring.proportions import cohens_kappa

ENOUGH_AGREEMENT = 0.8


class Finding(NamedTuple):
    text: str
    tone: Literal["info", "warning", "success"]


def pass_results(rows: Rows, judges: Sequence[Judging]) -> list[PassResult]:
    recorded = rows.recorded
    if rows.pass_number is None or len(recorded.passes) < 2:
        return []
    reference = recorded.passes[rows.pass_number].verdict
    conclusive = conclusive_passes(rows)
    # An override that the headline pass agrees with changes no figure, so it moves no other pass either.
    in_force = np.where(rows.overridden, recorded["override"], ABSENT)
    overridden = replace(recorded, columns=recorded.columns | {"override": in_force})
    results = []
    for number, (verdict, _, _) in recorded.passes.items():
        ranking = Ranking(settle(overridden, number))
        concludes = number in conclusive
        top = _at_the_top(ranking) if concludes else []
        both = np.isin(reference, (CORRECT, WRONG)) & np.isin(verdict, (CORRECT, WRONG))
        pairs = list(zip(reference[both].tolist(), verdict[both].tolist(), strict=True))
        result = PassResult(
            pass_number=number,
            whole=is_whole(recorded, number),
            conclusive=concludes,
            values=ranking.values,
            leader=next(iter(top), None),
            level=top if len(top) > 1 else [],
            winner=ranking.winner if concludes else None,
            compared=len(pairs),
            agreement=mean_of((reference[both] == verdict[both]).astype(float)),
            kappa=cohens_kappa(pairs) if pairs else None,
            survival=_survival(rows, judges, number),
        )
        results.append(result)
    return results


def _at_the_top(ranking: Ranking) -> list[str]:
    scores, order = ranking.strict_values, ranking.order
    return list(takewhile(lambda name: isclose(scores[name], scores[order[0]]), order))


def _survival(rows: Rows, judges: Sequence[Judging], number: int) -> Survival | None:
    passes, sources = rows.recorded.passes, {each.pass_number: each.source for each in judges}
    imported = min((each for each in passes if sources.get(each) == "imported"), default=None)
    if imported is None or sources.get(number) != "judge":
        return None
    own = passes[number].verdict[passes[imported].verdict == CORRECT]
    survived, rejected = int((own == CORRECT).sum()), int((own == WRONG).sum())
    return Survival(imported_pass=imported, claimed=len(own), survived=survived, rejected=rejected)


def across_passes(card: Scorecard) -> Finding:
    """Say whether the result holds under every judging pass that concluded something."""
    passes = [each for each in card.passes if each.conclusive]
    if not card.judged:
        return Finding("These answers have not been judged. Add a pass to get an accuracy.", "info")
    if len(passes) < 2:
        advice = "Add a pass by another, to see whether the result holds."
        return Finding(f"No more than one judge has decided this run. {advice}", "info")
    if len({each.winner for each in passes}) > 1:
        named = [f"pass {each.pass_number} names {each.winner or 'no winner'}" for each in passes]
        return Finding(f"The winner changes with the judging pass: {listed(named)}.", "warning")
    tops = {each.pass_number: each.level or [each.leader or "nobody"] for each in passes}
    if not set.intersection(*map(set, tops.values())):
        named = [f"{' level with '.join(top)} in pass {number}" for number, top in tops.items()]
        return Finding(f"The leader changes with the judging pass: {listed(named)}.", "warning")
    least = min(passes, key=lambda each: each.agreement or 0.0)
    if (agreement := least.agreement or 0.0) < ENOUGH_AGREEMENT:
        text = (
            f"The judges disagree: pass {least.pass_number} matches the headline pass on only "
            f"{percent(agreement)} of the answers, so the scores depend on the judge."
        )
        return Finding(text, "warning")
    text = (
        f"The result holds: all {len(passes)} passes name {passes[0].winner or 'no winner'}, "
        f"and agree on at least {percent(agreement)} of the answers."
    )
    return Finding(text, "success")
