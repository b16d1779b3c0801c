"""Ranks systems and tests whether a lead is real. No failure or leak of a system's own can help it."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import combinations, product
from math import comb
from typing import Literal, NamedTuple

import numpy as np

from membench.outcomes.by_question import failures_as_misses, question_clusters, question_means
from membench.outcomes.race import question_places
from membench.outcomes.rows import Rows
from membench.reports.analysis.summary import mean_of
from membench.reports.model import Comparison, Gap, Headline, WaveGap
from membench.scoring import statistics
from membench.scoring.metrics import metric
from membench.scoring.statistics import ALPHA, Array
from membench.scoring.stopping import Look, difference_at

Side = Literal["a", "b", "too_close"]


class _Test(NamedTuple):
    gaps: Array
    mean: statistics.Mean
    p: float
    side: Side


class Ranking:
    """Ranks systems by the headline metric, optionally without some rows. Controls are never ranked.

    With `--until-settled`, only complete waves count, and each pair is tested on the waves that both had.
    """

    def __init__(self, rows: Rows, without: Array | None = None) -> None:
        recorded = rows.recorded
        self.metric = rows.headline
        self.sign = -1 if metric(self.metric).lower_is_better else 1
        self.contenders = [system.name for system in recorded.systems if system.role == "contender"]
        kept = np.ones(len(recorded), dtype=bool) if without is None else ~without
        self.race = recorded.race
        if self.race:
            self._places = question_places(recorded, self.race)
            kept &= self._places[recorded["question"]] < self.race.done
        scores = np.where(kept, rows.metrics[self.metric], np.nan)
        strict = np.where(kept, failures_as_misses(rows), np.nan)
        own = {system.name: part for system, part in zip(recorded.systems, rows.of_system, strict=True)}
        self.values = {name: mean for name in own if (mean := mean_of(scores[own[name]])) is not None}
        self.strict_values = {name: mean_of(strict[own[name]]) or 0.0 for name in self.values}
        self.failures = {name: int((rows.at_fault & kept)[own[name]].sum()) for name in own}
        # A leak counts wherever it happened, even on a question that is left out.
        self.leaking = [name for name in self.contenders if rows.leaked[own[name]].any()]
        self.order = sorted((name for name in self.contenders if name in self.values), key=self._place)
        self._difference = partial(difference_at, recorded.looks)
        self._clusters = question_clusters(rows)
        self._scores = question_means(rows, scores)
        self._strict = question_means(rows, strict) if any(self.failures.values()) else None

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self._compare(combinations(self.order, 2), comb(len(self.contenders), 2))

    @property
    def control_comparisons(self) -> list[Comparison]:
        controls = [name for name in self.values if name not in self.contenders]
        return self._compare(product(self.order, controls), len(self.contenders) * len(controls))

    @cached_property
    def beaten(self) -> set[str]:
        """The systems that the leader is ahead of. One that left a race may be behind one of those."""
        wins = [(each.a, each.b) for each in self.comparisons if each.verdict == "a"]
        beaten = {b for a, b in wins if a == self.order[0]}
        for a, b in wins:  # In the ranking's order, so one loop follows every chain.
            if self.race and b in self.race.left and a in beaten:
                beaten.add(b)
        return beaten - {
            each.b for each in self.comparisons if each.a == self.order[0] and each.verdict == "b"
        }

    @cached_property
    def winner(self) -> str | None:
        """The leader, if it beats every other contender."""
        return self.order[0] if self.beaten and len(self.beaten) == len(self.contenders) - 1 else None

    def headline(self, sentence: str) -> Headline:
        return Headline(
            metric=self.metric,
            lower_is_better=self.sign < 0,
            ranking=self.order,
            winner=self.winner,
            sentence=sentence,
            failures_as_misses={name: self.strict_values[name] for name in self.order},
        )

    def _place(self, name: str) -> tuple[bool, int, float, int]:
        """Return the sort key. Scores are compared only among systems that had the same conversations."""
        had = self.race.had(name) if self.race else 0
        return (
            name in self.leaking,
            -had,
            -self.sign * round(self.strict_values[name], 12),
            self.failures[name],
        )

    def _compare(self, pairs: Iterable[tuple[str, str]], family: int) -> list[Comparison]:
        """Compare each pair. A lead must show on the answered questions, and with failures as misses."""
        answered = self._test(self._scores, pairs, family)
        strict = self._test(self._strict, answered, family) if self._strict else answered
        comparisons = []
        for (a, b), test in answered.items():
            second = strict[a, b]
            withheld: Literal["failures", "leak"] | None = None
            if test.side != second.side:
                withheld = "failures"
            elif test.side != "too_close" and (a if test.side == "a" else b) in self.leaking:
                withheld = "leak"
            comparison = Comparison(
                a=a,
                b=b,
                metric=self.metric,
                **_gap(test).model_dump(),
                verdict="too_close" if withheld else test.side,
                n=len(test.gaps),
                clusters=test.mean.clusters,
                a_better=int((self.sign * test.gaps > 1e-12).sum()),
                b_better=int((self.sign * test.gaps < -1e-12).sum()),
                data_needed=None if test.p < ALPHA else statistics.data_needed(test.mean, len(answered)),
                failures_as_misses=_gap(second) if self._strict else None,
                withheld=withheld,
                waves=self._by_wave(a, b, family),
            )
            comparisons.append(comparison)
        return comparisons

    def _test(
        self, scores: dict[str, Array], pairs: Iterable[tuple[str, str]], family: int
    ) -> dict[tuple[str, str], _Test]:
        """Test the pairs that share a scored question, adjusting p by Holm or, in a race, by its bounds."""
        tested = {}
        for a, b in pairs:
            gaps = scores[a] - scores[b]
            both = ~np.isnan(gaps)
            if both.any():
                looks = self._looks(a, b, family)
                difference = looks[-1].difference if looks else self._difference
                tested[a, b] = gaps[both], difference(gaps[both], self._clusters[both])
        p_values = [mean.p for _, mean in tested.values()]
        adjusted = p_values if self.race else statistics.holm(p_values)
        return {
            pair: _Test(
                gaps, mean, p, "too_close" if p >= ALPHA else "a" if self.sign * mean.value > 0 else "b"
            )
            for (pair, (gaps, mean)), p in zip(tested.items(), adjusted, strict=True)
        }

    def _looks(self, a: str, b: str, family: int) -> list[Look]:
        if self.race is None:
            return []
        waves, shared = tuple(self.race.waves), min(self.race.had(a), self.race.had(b))
        return [Look(waves, end, family) for end in waves if end <= shared]

    def _by_wave(self, a: str, b: str, family: int) -> list[WaveGap]:
        gaps, found = self._scores[a] - self._scores[b], []
        for look in self._looks(a, b, family):
            if (both := ~np.isnan(gaps) & (self._places < look.conversations)).any():
                mean = look.difference(gaps[both], self._clusters[both])
                gap = {"difference": mean.value, "low": mean.low, "high": mean.high, "p_adjusted": mean.p}
                found.append(WaveGap(conversations=look.conversations, **gap))
        return found


def _gap(test: _Test) -> Gap:
    return Gap(difference=test.mean.value, low=test.mean.low, high=test.mean.high, p_adjusted=test.p)
