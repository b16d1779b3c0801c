"""Lays out audit results as plain-text tables."""

from membench.reports.audit_model import CheckName, CheckResult, SystemAudit
from membench.reports.model import Scorecard
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, percent, seconds


def key_figure(system: SystemAudit, name: CheckName) -> str:
    """Return a check's main figure in a few words, to show beside its result."""
    check = system.checks[name]
    if check.result == "fail":
        counts = {"leaked": check.leaks, "remain": check.remaining, "lost": check.lost}
        counts |= {"sent to a model": check.sent_to_models, "kept": check.kept}
        return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    if check.in_files:
        return "still in files"
    if check.visible_s is not None:
        return f"in {seconds(check.visible_s)}"
    if check.curve:
        return f"{check.curve[-1].recall:.0%} at {check.curve[-1].times}×"
    if check.steps:
        return f"holds {check.highest_rate:g}/s" if check.highest_rate else "no rate holds"
    apart = check.result == "pass" and name in ("isolation", "neighbours") and system.shares_store is False
    return "separate stores" if apart else ""


def check_tables(check: CheckResult) -> list[Table]:
    """Lay out the figures behind a check's curve. A table that does not apply has no rows."""
    growth = [
        [
            f"{point.turns:,}",
            f"{percent(point.recall)} of {point.facts}",
            f"{point.context_tokens:,.0f}",
            *map(seconds, (point.p50_s, point.p95_s)),
        ]
        for point in check.curve or ()
    ]
    load = [
        [
            f"{step.rate:g}",
            f"{step.requests:,}",
            f"{step.errors:,}",
            *(ABSENT if each is None else seconds(each) for each in (step.p50_s, step.p95_s, step.p99_s)),
            "yes" if step.holds else "no",
        ]
        for step in check.steps or ()
    ]
    return [
        Table("By size of history", ["Turns", "Recall", "Context tokens", "p50", "p95"], growth),
        Table("By rate", ["Searches a second", "Sent", "Errors", "p50", "p95", "p99", "Holds"], load),
    ]


def latest_audits(card: Scorecard) -> Table:
    rows = [
        [system.name, name, check.result.replace("_", " "), (check.checked_at or ABSENT)[:10], check.detail]
        for system in card.ranked_systems
        if system.audit
        for name, check in system.audit.checks.items()
    ]
    note = "Each check's latest finding for the same system, version and options. It is no part of this run."
    return Table("Audits", ["System", "Check", "Result", "Date", "Detail"], rows, [note])
