"""Says whether a repeat reproduced the scorecard that it was made from."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from membench.outcomes.by_question import failures_as_misses, question_clusters, question_means
from membench.reports.compare.conditions import REPEAT_OF
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.reports.wording import counted, listed, percent, points
from membench.scoring import statistics
from membench.scoring.statistics import Array

_ENOUGH_SHARED = 0.9  # Of the questions that the original scored.
Result = Literal["reproduced", "not_reproduced", "not_verified"]


class Reproduction(NamedTuple):
    repeat: Report
    systems: list[str]  # Those that the repeat shares with the original.
    result: Result
    sentence: str


def repeat_name(card: Scorecard) -> str:
    return f"{REPEAT_OF}{card.run.id[:40]}"


def reproductions(reports: Sequence[Report]) -> Iterator[Reproduction]:
    """One for each report that repeats another of them. Their conditions must match."""
    for repeat in reports:
        for original in reports:
            made_from = repeat.card.run.name == repeat_name(original.card)
            if made_from and original.card.run.name != repeat_name(repeat.card):
                if names := _shared_systems(original.card, repeat.card):
                    yield Reproduction(repeat, names, *_finding(original, repeat, names))
                break


def _shared_systems(original: Scorecard, repeat: Scorecard) -> list[str]:
    """An option that only one of them states was added by a later version."""
    before = {system.name: system for system in original.systems}
    return [
        now.name
        for now in repeat.systems
        if (was := before.get(now.name))
        and (was.adapter, was.source_sha256) == (now.adapter, now.source_sha256)
        and all(now.options.get(name, value) == value for name, value in was.options.items())
    ]


def _finding(original: Report, repeat: Report, names: list[str]) -> tuple[Result, str]:
    runs = f"{repeat.card.run.id} repeats {original.card.run.id}"
    ids, metric = [question.id for question in original.rows.recorded.questions], original.rows.headline
    if metric not in repeat.rows.metrics:
        return "not_verified", f"Not verified: {runs}, but has no scores to compare."
    before, after = _scores(original, metric, ids), _scores(repeat, metric, ids)
    gaps = {name: after[name] - before[name] for name in names}
    scored = {name: ~np.isnan(gap) for name, gap in gaps.items()}
    # A repeat of --until-settled may rightly stop at an earlier wave.
    race = repeat.card.disclosure.race
    due = after if race and race.ending else before
    if any(scored[n].sum() < max(1, _ENOUGH_SHARED * (~np.isnan(before[n] + due[n])).sum()) for n in names):
        return "not_verified", f"Not verified: {runs}, but too few questions have a score. Resume it."
    clusters = question_clusters(original.rows)
    means = {n: statistics.difference_mean(gaps[n][scored[n]], clusters[scored[n]]) for n in names}
    adjusted = dict(zip(names, statistics.holm([mean.p for mean in means.values()]), strict=True))

    def moved(name: str) -> str:
        mean = means[name]
        interval = f"95% interval {points(mean.low)} to {points(mean.high)}"
        return f"{name} moved by {points(mean.value)} points ({interval})"

    changes = [moved(name) for name in names if adjusted[name] < statistics.ALPHA]
    changes += [
        f"{name} leaked in only one of them"
        for name in names
        if bool(original.card.system(name).leaks) != bool(repeat.card.system(name).leaks)
    ]
    was, now = original.card.headline.winner, repeat.card.headline.winner
    if was != now and len(names) == len(original.card.systems) == len(repeat.card.systems):
        changes.append(f"it names {now or 'no winner'} where the original names {was or 'no winner'}")
    if changes:
        return "not_reproduced", f"Not reproduced: {runs}, but {listed(changes)}."
    same = np.concatenate([np.abs(gaps[name][scored[name]]) < 1e-9 for name in names])
    if same.all():
        return "reproduced", f"Reproduced exactly: {runs}, and all {counted(len(same), 'result')} match."
    furthest = max(names, key=lambda name: abs(means[name].value))
    return "reproduced", (
        f"Reproduced within chance: {runs}, and {percent(float(same.mean()))} of the results match. "
        f"At most, {moved(furthest)}."
    )


def _scores(report: Report, metric: str, ids: Sequence[str]) -> dict[str, Array]:
    """By system, in the order of `ids`. The NaN at the end stands for a question that the report lacks."""
    position = {question.id: at for at, question in enumerate(report.rows.recorded.questions)}
    order = [position.get(each, -1) for each in ids]
    means = question_means(report.rows, failures_as_misses(report.rows, metric))
    return {name: np.append(scores, np.nan)[order] for name, scores in means.items()}
