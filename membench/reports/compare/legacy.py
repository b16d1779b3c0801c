"""Handles scorecards of 0.1.0, whose figures follow from rules that have since been corrected."""

from dataclasses import replace

from membench.outcomes.rows import settle
from membench.reports.analysis.figures import analyse
from membench.reports.analysis.warnings import FIRST_RELEASE
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report

CHANGED = "Rules that were corrected after membench 0.1.0 change this scorecard's verdict."


def is_legacy(card: Scorecard) -> bool:
    """It says that 0.1.0 wrote it, and holds nothing that only a later version records."""
    return (
        all(FIRST_RELEASE.match(each) for each in (card.written_by, card.disclosure.membench_version))
        and not card.headline.failures_as_misses
        and not any(system.leaks for system in card.systems)
        and not any(row.leaks or row.error_phase for row in card.questions)
    )


def as_written(card: Scorecard) -> Report:
    """The figures as it states them, over its rows under the rules of the version that wrote it."""
    return Report.of_scorecard(card, legacy_rules=is_legacy(card))


def under_current_rules(report: Report) -> Report:
    """Recomputed from its rows, with a first warning if the rules of 0.1.0 had decided otherwise."""
    rows, stated = report.rows, report.card
    if not rows.recorded.legacy_rules:
        return replace(report, card=analyse(stated, rows))
    rows = settle(replace(rows.recorded, legacy_rules=False))
    card = analyse(stated, rows)
    if _decision(stated) != _decision(card):
        was = f"named {stated.headline.winner} the winner" if stated.headline.winner else "named no winner"
        card.warnings.insert(0, f"{CHANGED} It {was}, and the verdict now reads: {card.headline.sentence}")
    return Report(card, rows, report.texts)


def rule_changes(card: Scorecard) -> list[str]:
    return [text for text in card.warnings[:1] if text.startswith(CHANGED)]


def _decision(card: Scorecard) -> object:
    headlines = [
        (each.metric, each.ranking, each.winner) for each in (card.headline, card.without_errata) if each
    ]
    return (
        card.run.pass_number,
        card.run.scored,
        headlines,
        [(pair.a, pair.b, pair.verdict) for pair in card.comparisons],
    )
