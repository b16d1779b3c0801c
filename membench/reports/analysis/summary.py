"""Computes each system's figures from its rows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from membench.benchmarks.protocol import Benchmark
from membench.outcomes.columns import ABSENT, OUTCOMES, WRONG, QuestionInfo, encode
from membench.outcomes.rows import Rows
from membench.reports.analysis.causes import CAUSES, classify
from membench.reports.analysis.funnel import funnel
from membench.reports.analysis.race import left_after
from membench.reports.model import Bounds, Counts, Distribution, Estimate, Figures, Spread, System
from membench.scoring.metrics import metric
from membench.scoring.rules import Totals
from membench.scoring.statistics import ALPHA, Array, Mean, jackknife_margin, score_mean
from membench.scoring.stopping import Look

_NO_VALUE = "(no value)"
_MOST_GROUPS = 200  # A derived metric is recomputed once for each, so further cases share a group.


def distribution(values: Array) -> Distribution | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    p5, p25, p50, p75, p95 = np.percentile(known, (5, 25, 50, 75, 95)).tolist()
    return Distribution(n=len(known), mean=float(known.mean()), p5=p5, p25=p25, p50=p50, p75=p75, p95=p95)


def estimate_of(mean: Mean, n: int) -> Estimate:
    return Estimate(value=mean.value, n=n, low=mean.low, high=mean.high, clusters=mean.clusters)


def mean_of(values: Array) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _questions_by_segment(questions: Sequence[QuestionInfo]) -> dict[str, dict[str, list[int]]]:
    """For each field and value, in alphabetical order, the positions of its questions."""
    segments = {}
    for name in sorted({name for question in questions for name in question.segments}):
        values = defaultdict(list)
        for position, question in enumerate(questions):
            values[question.segments.get(name, _NO_VALUE)].append(position)
        segments[name] = dict(sorted(values.items()))
    return segments


class Summary:
    def __init__(
        self, rows: Rows, categories: Sequence[str], benchmark: Benchmark | None, variant: str | None
    ) -> None:
        self._rows, self._benchmark, self._variant = rows, benchmark, variant
        recorded = self._recorded = rows.recorded
        own_categories = [question.category for question in recorded.questions]
        self._categories = list(dict.fromkeys([*categories, *own_categories]))
        self._category = encode(own_categories, self._categories)[recorded["question"]]
        self._segments = _questions_by_segment(recorded.questions)
        self._cause = classify(rows)
        self._faulty = recorded.by_question("faulty_gold")
        self._retrieval_scored = np.zeros(len(recorded), dtype=bool)
        for name, column in rows.scores.items():
            if metric(name).needs:
                self._retrieval_scored |= ~np.isnan(column)

    def fill(self, system: System, index: int) -> System:
        """Return a copy of `system` with every figure that follows from its rows."""
        own, recorded = self._rows.of_system[index], self._recorded
        race = recorded.race
        level = Look(tuple(race.waves), race.had(system.name)).level if race else ALPHA
        overall = self._figures(own, level)
        in_category = {name: own[self._category[own] == code] for code, name in enumerate(self._categories)}
        causes = np.bincount(self._cause[own][self._cause[own] != ABSENT], minlength=len(CAUSES))
        latency = {"write": system.latency.get("write")} | {
            phase: distribution(recorded[f"{phase}_s"][own]) for phase in ("search", "answer")
        }
        figures: dict[str, Any] = {
            "counts": overall.counts,
            "metrics": overall.metrics | self._derived(own, overall, level),
            "categories": {
                name: self._figures(part, level) for name, part in in_category.items() if len(part)
            },
            "segments": {
                name: self._of_values(own, values, level) for name, values in self._segments.items()
            },
            "granularity": self._rows.granularity[index],
            "causes": {name: count for name, count in zip(CAUSES, causes.tolist(), strict=True) if count},
            "funnel": funnel(self._rows, own),
            "left_after": left_after(race, system.name),
            "bounds": self._bounds(own),
            "spread": self._spread(own),
            "without_errata": self._figures(own[~self._faulty[own]], level) if self._faulty.any() else None,
            "latency": {phase: known for phase, known in latency.items() if known},
            "context_tokens": distribution(recorded["context_tokens"][own]),
            "answer_words": distribution(recorded["answer_words"][own]),
            "leaks": int(recorded["leaks"][own].sum()),
            "rows_cut": int((recorded["hits_cut"][own] > 0).sum()),
            "truncated_replies": int(recorded["truncated"][own].sum()),
        }
        return system.model_copy(update=figures)

    def _figures(self, part: Array, level: float) -> Figures:
        rows = self._rows
        outcomes = np.bincount(rows.outcome[part], minlength=len(OUTCOMES)).tolist()
        counts = Counts(
            selected=len(part),
            retrieval_scored=int(self._retrieval_scored[part].sum()),
            nothing_to_find=int(rows.nothing_to_find[part].sum()),
            **dict(zip(OUTCOMES, outcomes, strict=True)),
        )
        metrics = {}
        for name, column in rows.metrics.items():
            scored = part[~np.isnan(column[part])]
            if len(scored):
                mean = score_mean(
                    column[scored], self._recorded["question"][scored], self._recorded.cluster[scored], level
                )
                metrics[name] = estimate_of(mean, len(scored))
        return Figures(counts=counts, metrics=metrics)

    def _of_values(self, own: Array, values: dict[str, list[int]], level: float) -> dict[str, Figures]:
        asked = self._recorded["question"][own]
        parts = {value: own[np.isin(asked, questions)] for value, questions in values.items()}
        return {value: self._figures(part, level) for value, part in parts.items() if len(part)}

    def _bounds(self, own: Array) -> Bounds | None:
        values = self._rows.metrics[self._rows.headline][own]
        known = values[~np.isnan(values)]
        unsettled = int((np.isnan(values) & (self._rows.outcome[own] > WRONG)).sum())
        if not unsettled:
            return None
        ends = [(float(known.sum()) + extra) / (len(known) + unsettled) for extra in (0, unsettled)]
        worst, best = reversed(ends) if metric(self._rows.headline).lower_is_better else ends
        return Bounds(worst=worst, best=best, unsettled=unsettled)

    def _spread(self, own: Array) -> Spread | None:
        values, repeat = self._rows.metrics[self._rows.headline][own], self._recorded["repeat"][own]
        means = {number: mean_of(values[repeat == number]) for number in np.unique(repeat).tolist()}
        known = {number: mean for number, mean in means.items() if mean is not None}
        if len(known) < 2:
            return None
        return Spread(values=known, deviation=float(np.std(list(known.values()), ddof=1)))

    def _derived(self, own: Array, overall: Figures, level: float) -> dict[str, Estimate]:
        """Estimate the benchmark's metrics that are no mean over rows, with jackknife intervals."""
        accuracy = overall.metrics.get("accuracy")
        if accuracy is None or not (values := self._derive(own)):
            return {}
        judged = own[self._rows.outcome[own] <= WRONG]
        group = np.unique(self._recorded.cluster[judged], return_inverse=True)[1] % _MOST_GROUPS
        others = [self._derive(judged[group != left_out]) for left_out in range(int(group.max()) + 1)]
        ends = [self._derive(own, shift=end - accuracy.value) for end in (accuracy.low, accuracy.high)]
        estimates = {}
        for name, value in values.items():
            margin = jackknife_margin(np.array([other[name] for other in others if name in other]), level)
            margin = max(margin, 1 / accuracy.n)  # One question's worth, so that the width is never zero.
            reach = [value - margin, value + margin, *(end[name] for end in ends if name in end)]
            low, high = min(reach), max(reach)
            if 0 <= value <= 1:
                low, high = max(low, 0.0), min(high, 1.0)
            estimates[name] = accuracy.model_copy(update={"value": value, "low": low, "high": high})
        return estimates

    def _derive(self, part: Array, shift: float = 0.0) -> dict[str, float]:
        """Compute those metrics for some rows. `shift` moves every accuracy, to try an interval's ends."""
        judged = part[self._rows.outcome[part] <= WRONG]
        if self._benchmark is None or not len(judged):
            return {}

        def shifted(accuracy: float) -> float:
            return min(1.0, max(0.0, accuracy + shift))

        right, category = self._rows.metrics["accuracy"][judged], self._category[judged]
        sums, sizes = np.bincount(category, right).tolist(), np.bincount(category).tolist()
        by_category = {self._categories[at]: shifted(sums[at] / n) for at, n in enumerate(sizes) if n}
        seconds = mean_of(self._recorded["search_s"][judged])
        totals = Totals(self._variant, shifted(float(right.mean())), by_category, seconds)
        return self._benchmark.rules.derived_metrics(totals)
