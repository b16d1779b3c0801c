"""Lays out the Scorecard page for one run."""

from membench.ui.loading import report_of
from membench.ui.run_picker import pick_run
from membench.ui.scorecard.views import show_report
from membench.ui.scorecard.watching import watch


def show() -> None:
    run = pick_run("Scorecard", "Who won, by how much, at what price, and whether to believe it.")
    if run is not None:
        watch(run)
        show_report(report_of(run), run_id=run.id)
