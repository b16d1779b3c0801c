"""Ranks systems, tests whether the lead is significant, and checks it against other judging passes."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np

from membench.reports.analysis.summary import mean_of
from membench.reports.data.columns import CORRECT, WRONG
from membench.reports.data.rows import Rows, is_whole, settle
from membench.reports.model import Comparison, Headline, PassResult
from membench.reports.wording import listed, more_data, percent, points
from membench.scoring import statistics
from membench.scoring.metrics import metric
from membench.scoring.proportions import cohens_kappa
from membench.scoring.statistics import ALPHA, Array


class Ranking:
    """Ranks systems by the headline metric, optionally without some rows. Controls are never ranked."""

    def __init__(self, rows: Rows, without: Array | None = None) -> None:
        recorded = rows.recorded
        self._metric = rows.headline
        self._sign = -1 if metric(self._metric).lower_is_better else 1
        scores = rows.metrics[self._metric]
        if without is not None:
            scores = np.where(without, np.nan, scores)
        size = len(recorded.questions)
        self._cluster = np.zeros(size, dtype=int)
        self._cluster[recorded["question"]] = recorded.cluster
        self.values: dict[str, float] = {}
        self._by_question: dict[str, Array] = {}
        for system, own in zip(recorded.systems, rows.of_system, strict=True):
            if (value := mean_of(scores[own])) is not None:
                scored = own[~np.isnan(scores[own])]
                question = recorded["question"][scored]
                repeats = np.bincount(question, minlength=size)
                sums = np.bincount(question, scores[scored], minlength=size)
                self.values[system.name] = value
                self._by_question[system.name] = sums / np.where(repeats > 0, repeats, np.nan)
        self._contenders = [system.name for system in recorded.systems if system.role == "contender"]
        self._controls = [name for name in self.values if name not in self._contenders]
        scored_contenders = (name for name in self._contenders if name in self.values)
        self.order = sorted(scored_contenders, key=lambda name: -self._sign * round(self.values[name], 12))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self._compare(combinations(self.order, 2))

    @property
    def control_comparisons(self) -> list[Comparison]:
        return self._compare(product(self.order, self._controls))

    @cached_property
    def winner(self) -> str | None:
        """The leader, if it beats every other contender."""
        wins = [each for each in self.comparisons if each.a == self.order[0] and each.verdict == "a"]
        return self.order[0] if wins and len(wins) == len(self._contenders) - 1 else None

    @property
    def headline(self) -> Headline:
        return Headline(
            metric=self._metric,
            lower_is_better=self._sign < 0,
            ranking=self.order,
            winner=self.winner,
            sentence=self._sentence(),
        )

    def _compare(self, pairs: Iterable[tuple[str, str]]) -> list[Comparison]:
        """One Holm family. A question's repeats are averaged first, so they count as one question."""
        tested = []
        for a, b in pairs:
            gaps = self._by_question[a] - self._by_question[b]
            both = ~np.isnan(gaps)
            if both.any():
                tested.append((a, b, gaps[both], statistics.difference_mean(gaps[both], self._cluster[both])))
        adjusted = statistics.holm([mean.p for *_, mean in tested])
        comparisons = []
        for (a, b, gaps, mean), p in zip(tested, adjusted, strict=True):
            ahead: Literal["a", "b"] = "a" if self._sign * mean.value > 0 else "b"
            comparison = Comparison(
                a=a,
                b=b,
                metric=self._metric,
                difference=mean.value,
                low=mean.low,
                high=mean.high,
                p_adjusted=p,
                verdict=ahead if p < ALPHA else "too_close",
                n=len(gaps),
                clusters=mean.clusters,
                a_better=int((self._sign * gaps > 1e-12).sum()),
                b_better=int((self._sign * gaps < -1e-12).sum()),
                data_needed=None if p < ALPHA else statistics.data_needed(mean, len(tested)),
            )
            comparisons.append(comparison)
        return comparisons

    def _sentence(self) -> str:
        if not self._contenders:
            return "There is no winner: the run has only controls, which frame a result and never win it."
        if not self.order:
            return "No contender has a score yet."
        leader, title = self.order[0], metric(self._metric).title
        lead = f"{percent(self.values[leader])} ({title}{', lower is better' if self._sign < 0 else ''})"
        if len(self._contenders) == 1:
            return f"{leader} scores {lead}. It is the only contender, so there is no winner to name."
        rivals = [each for each in self.comparisons if each.a == leader]
        if self.winner:
            nearest = min(rivals, key=lambda each: abs(each.difference))
            low, high = sorted((self._sign * nearest.low, self._sign * nearest.high))
            return (
                f"{leader} wins with {lead}, {points(abs(nearest.difference))} points ahead of {nearest.b} "
                f"(95% interval {points(low)} to {points(high)})."
            )
        if close := [each for each in rivals if each.verdict == "too_close"]:
            return (
                f"Too close to call: {leader} scores {lead}, but cannot be told apart from "
                f"{listed([each.b for each in close])}. {more_data(close)}"
            )
        if ahead := [each.b for each in rivals if each.verdict == "b"]:
            return (
                f"No winner: {leader} scores {lead}, but trails {listed(ahead)} on the questions they share."
            )
        unmatched = [name for name in self._contenders if name not in {leader, *(each.b for each in rivals)}]
        return f"No winner: {leader} scores {lead}, but shares no scored question with {listed(unmatched)}."


def pass_results(rows: Rows) -> list[PassResult]:
    recorded = rows.recorded
    if rows.pass_number is None or len(recorded.passes) < 2:
        return []
    reference = recorded.passes[rows.pass_number].verdict
    results = []
    for number, (verdict, _, _) in recorded.passes.items():
        ranking = Ranking(rows if number == rows.pass_number else settle(recorded, number))
        both = np.isin(reference, (CORRECT, WRONG)) & np.isin(verdict, (CORRECT, WRONG))
        pairs = list(zip(reference[both].tolist(), verdict[both].tolist(), strict=True))
        result = PassResult(
            pass_number=number,
            whole=is_whole(recorded, number),
            values=ranking.values,
            leader=next(iter(ranking.order), None),
            winner=ranking.winner,
            compared=len(pairs),
            agreement=mean_of((reference[both] == verdict[both]).astype(float)),
            kappa=cohens_kappa(pairs) if pairs else None,
        )
        results.append(result)
    return results
