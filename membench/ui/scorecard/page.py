"""Lays out the Scorecard page for one run."""

from membench.reports.compare.reproduction import with_reproductions
from membench.reports.compare.sources import relatives
from membench.ui.leaderboard.entries import all_entries
from membench.ui.loading import derived, report_of
from membench.ui.run_picker import pick_run
from membench.ui.scorecard.views import show_report
from membench.ui.scorecard.watching import watch
from membench.ui.state import database


def show() -> None:
    run = pick_run("Scorecard", "Which one, how sure, at what cost, and what next.")
    if run is not None:
        watch(run)
        report = report_of(run)
        if others := relatives(database(), run.id):
            entries = all_entries()
            report = derived(with_reproductions, report, *(entries[each].report for each in others))
        show_report(report, run_id=run.id)
