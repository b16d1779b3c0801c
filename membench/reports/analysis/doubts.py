"""Finds what makes a run's verdict unreliable, such as a failed judge or too many errors."""

from collections.abc import Sequence

from membench.outcomes.rows import RATES
from membench.reports.model import Scorecard, System
from membench.reports.wording import counted, listed

BLIND_SCORES_WELL = 0.25
TOO_MANY_FAILURES = 0.25


def doubts(card: Scorecard, name: str | None) -> list[str]:
    """List what makes the verdict unreliable if the named system leads, gravest first."""
    if card.run.recording:
        return ["this is a recording with model-written replies"]
    if name is None:
        return []
    found = [f"the judge failed its {test}"] if (test := failed_judge_test(card)) else []
    leader = card.system(name)
    if lacks_scores(leader, TOO_MANY_FAILURES):
        found.append(missing_scores([leader]))
    if any(score >= _share_right(card, leader) for score in blind_high_scores(card).values()):
        found.append("a reference with no memory does at least as well")
    return found


def failed_judge_test(card: Scorecard) -> str | None:
    """Name the test that the headline judge failed: "report card" or "check". None if it failed neither."""
    if card.judging and (card.judging.report_card or {}).get("result") == "fail":
        return "report card"
    return "check" if card.judge_standing == "fail" else None


def unsound_verdicts(card: Scorecard) -> list[str]:
    """Warn someone who reads single answers that their judge failed a test, if it did."""
    test = failed_judge_test(card)
    return (
        [f"The judge failed its {test}, so an answer marked correct may be wrong, and the reverse."]
        if test
        else []
    )


def blind_high_scores(card: Scorecard) -> dict[str, float]:
    """Return the score of each control that has no memory and still does well."""
    blind = (system for system in card.systems if system.role == "control" and not system.exempt)
    return {s.name: score for s in blind if (score := _share_right(card, s)) >= BLIND_SCORES_WELL}


def lacks_scores(system: System, share: float) -> bool:
    """Say whether errors and unjudged answers make up at least this share of the system's rows."""
    failures = system.counts.error + system.counts.unjudged
    return failures > 0 and failures >= share * system.counts.selected


def missing_scores(systems: Sequence[System]) -> str:
    first, *others = [(s.name, s.counts.error + s.counts.unjudged, s.counts.selected) for s in systems]
    opening = f"{first[0]} has no score for {first[1]:,} of {counted(first[2], 'question')}"
    return listed([opening, *(f"{name} for {failures:,}" for name, failures, _ in others)])


def _share_right(card: Scorecard, system: System) -> float:
    score = system.metrics.get(RATES[card.disclosure.outcome_basis])
    return score.value if score else 0.0
