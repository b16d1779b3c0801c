"""Says whether a repeat reproduced the scorecard that it was made from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from membench.outcomes.by_question import failures_as_misses, question_clusters, question_means
from membench.reports.compare.conditions import mismatches
from membench.reports.model import Reproduction, Scorecard
from membench.reports.scorecard import Report
from membench.reports.wording import counted, listed, percent, points
from membench.scoring import statistics
from membench.scoring.statistics import Array

_ENOUGH_SHARED = 0.9  # Of the questions that the original scored.
Result = Literal["reproduced", "partly_reproduced", "not_reproduced", "not_verified"]


class Repeated(NamedTuple):
    repeat: Report
    systems: list[str]  # Those that the repeat shares with the original.
    result: Result
    sentence: str


def reproductions(reports: Sequence[Report]) -> Iterator[Repeated]:
    """Yield a finding for each report that repeats another of them."""
    for repeat in reports:
        for original in reports:
            was, now = original.card.run, repeat.card.run
            if now.repeat_of == was.id and was.repeat_of != now.id:
                names = _shared_systems(original.card, repeat.card)
                yield Repeated(repeat, names, *_finding(original, repeat, names))
                break


def with_reproductions(report: Report, *relatives: Report) -> Report:
    """Add to the report how it came out against its original and its repeats."""
    stated = [
        Reproduction(original=run.repeat_of or "", repeat=run.id, result=each.result, sentence=each.sentence)
        for other in relatives
        for each in reproductions([report, other])
        for run in [each.repeat.card.run]
    ]
    return replace(report, card=report.card.model_copy(update={"reproductions": stated}))


def _shared_systems(original: Scorecard, repeat: Scorecard) -> list[str]:
    """List the systems that both ran alike. An option that only one states is a later version's."""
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
    if differing := [each.condition for each in mismatches([original.card, repeat.card])]:
        return "not_verified", f"Not verified: {runs}, but they differ in {listed(differing)}."
    if all(repeat.card.system(name).role == "control" for name in names):
        return "not_verified", f"Not verified: {runs}, but with none of its contenders."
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
    systems = (*original.card.systems, *repeat.card.systems)
    others = list(dict.fromkeys(system.name for system in systems if system.name not in names))
    if was != now and not others:
        changes.append(f"it names {now or 'no winner'} where the original names {was or 'no winner'}")
    if changes:
        return "not_reproduced", f"Not reproduced: {runs}, but {listed(changes)}."
    if others:
        return "partly_reproduced", (
            f"Partly reproduced: {runs}, and the results of {listed(names)} hold. The verdict was not "
            f"repeated, since they differ in {listed(others)}."
        )
    same = np.concatenate([np.abs(gaps[name][scored[name]]) < 1e-9 for name in names])
    if same.all():
        return "reproduced", f"Reproduced exactly: {runs}, and all {counted(len(same), 'result')} match."
    furthest = max(names, key=lambda name: abs(means[name].value))
    return "reproduced", (
        f"Reproduced within chance: {runs}, and {percent(float(same.mean()))} of the results match. "
        f"At most, {moved(furthest)}."
    )


def _scores(report: Report, metric: str, ids: Sequence[str]) -> dict[str, Array]:
    """Return each system's scores in the order of `ids`, with NaN for a question that the report lacks."""
    position = {question.id: at for at, question in enumerate(report.rows.recorded.questions)}
    order = [position.get(each, -1) for each in ids]
    means = question_means(report.rows, failures_as_misses(report.rows, metric))
    return {name: np.append(scores, np.nan)[order] for name, scores in means.items()}
