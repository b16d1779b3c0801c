"""Charts recall against k, from the ranks at which a run's own hits found the gold turns."""

from typing import NamedTuple

import numpy as np

from membench.reports.names import short_names
from membench.reports.render.charts.chart import (
    Chart,
    axis_title,
    curve,
    figure,
    percent_axis,
)
from membench.reports.render.charts.colours import system_colours
from membench.reports.scorecard import Report
from membench.reports.wording import listed, percent
from membench.scoring.statistics import Array

_MOST_HIT_LISTS = 2400  # The most that one chart reads, so that a run of 100,000 rows stays quick.
_MOST_POINTS = 50


class RecallCurve(NamedTuple):
    ks: list[int]
    recall: list[float]
    n: int
    sampled: bool


def recall_curves(report: Report) -> dict[str, RecallCurve]:
    """Return a curve for each contender whose hits name their turns. It ends at the system's Recall@k."""
    card, rows = report.card, report.rows
    if card.disclosure.k is None or not {"recall_at_k", "mrr"} <= rows.scores.keys():
        return {}
    known = ~np.isnan(rows.scores["recall_at_k"]) & ~np.isnan(rows.scores["mrr"])
    scored = {
        system.name: own[known[own]]
        for system, own in zip(rows.recorded.systems, rows.of_system, strict=True)
        if system.role == "contender" and known[own].any()
    }
    return {
        system.name: _curve(report, scored[system.name], card.disclosure.k, _MOST_HIT_LISTS // len(scored))
        for system in card.ranked_systems
        if system.name in scored
    }


def recall_against_k(report: Report) -> Chart:
    title, card, curves = "Recall against k", report.card, recall_curves(report)
    if not curves:
        return Chart(
            title, "It needs data that marks its evidence, and a system whose hits name their turns."
        )
    colours, short = system_colours(card.systems), short_names(system.name for system in card.systems)
    k = max(each.ks[-1] for each in curves.values())
    drawn = figure(
        [curve(at, short[name], colours[name], _points(curves[name])) for at, name in enumerate(curves)],
        height=350,
        x={"title": axis_title("k, the hits kept"), "tickformat": ",d"} | ({"dtick": 1} if k <= 12 else {}),
        y=percent_axis("Gold turns retrieved", 0, min(1, max(c.recall[-1] for c in curves.values())) + 0.08),
    )
    note = "The share of the turns that hold the answer that are among a system's first k hits."
    if any(each.sampled for each in curves.values()):
        note += " The last point is exact; the earlier ones are estimated from a sample of questions."
    if absent := [short[name] for name in card.headline.ranking if name not in curves]:
        note += f" Left out, since the hits name no single turns: {listed(absent)}."
    return Chart(title, note, drawn, [(short[name], colours[name]) for name in curves])


def _curve(report: Report, scored: Array, k: int, most: int) -> RecallCurve:
    """Compute recall at each k for the rows in `scored`, reading at most `most` of their lists of hits."""
    recall, mrr = report.rows.scores["recall_at_k"], report.rows.scores["mrr"]
    found = scored[mrr[scored] > 0]
    # Where one gold turn was found, MRR gives its rank. Only the others' hits need reading.
    is_single = ~(report.rows.recorded["evidence_found"][found] > 1)
    single, several = found[is_single], found[~is_single]
    sample = np.sort(np.random.default_rng(0).permutation(several)[:most])
    depth = k if report.card.disclosure.fill_context else None
    later = [
        gain
        for row in report.results(sample)
        for gain in _gains(row["retrieved"][:depth], row.get("evidence", []))
    ]
    scale = recall[several].sum() / (sum(share for _, share in later) or 1)
    ranks = np.array([*np.rint(1 / mrr[single]), *(rank for rank, _ in later)])
    gains = np.array([*recall[single], *(scale * share for _, share in later)])
    last = max(k, int(ranks.max(initial=0)))  # A reader that searches several times sees more than k.
    ks = np.unique(np.rint(np.linspace(1, last, min(last, _MOST_POINTS)))).astype(int).tolist()
    values = [float(gains[ranks <= each].sum()) / len(scored) for each in ks]
    return RecallCurve(ks, values, len(scored), len(sample) < len(several))


def _gains(retrieved: list[list[str]], evidence: list[str]) -> list[tuple[int, float]]:
    """Return the rank at which each gold turn first appears, with its share of the question's recall."""
    gold, first = set(evidence), dict[str, int]()
    for rank, sources in enumerate(retrieved, 1):
        for source in gold.intersection(sources):
            first.setdefault(source, rank)
    return [(rank, 1 / len(gold)) for rank in first.values()]


def _points(recalls: RecallCurve) -> list[tuple[float, float, str]]:
    return [
        (k, value, f"Recall@{k}: {percent(value)}, n={recalls.n:,}")
        for k, value in zip(recalls.ks, recalls.recall, strict=True)
    ]
