"""Lays out the Judge page. Its tabs that need a run say so when there is none."""

from collections.abc import Callable

from membench.store.tables import Run
from membench.ui import plain
from membench.ui.judge.official import show_official
from membench.ui.judge.outside import show_outside_answers
from membench.ui.judge.overrides import show_overrides
from membench.ui.judge.passes import show_passes
from membench.ui.judge.report_card import show_report_card
from membench.ui.judge.review import show_review
from membench.ui.navigation import link
from membench.ui.run_picker import pick_run
from membench.ui.scorecard.pieces import show_tabs


def show() -> None:
    run = pick_run("Judge", "A score is only as good as its judge. Test it, second-guess it, or replace it.")
    show_tabs(
        {
            "Passes": lambda: _with_answers(run, show_passes),
            "Report card": lambda: show_report_card(run),
            "Blind review": lambda: _with_answers(run, show_review),
            "Overrides": lambda: _with_answers(run, show_overrides),
            "Outside answers": show_outside_answers,
            "Official verdicts": lambda: _with_answers(run, show_official),
        }
    )


def _with_answers(run: Run | None, view: Callable[[Run], None]) -> None:
    if run is None:
        plain.caption("This tab needs a run. The report card and outside answers work without one.")
    elif run.plan.reader or any(system.answers_itself for system in run.plan.systems):
        view(run)
    else:
        plain.empty(
            "This run has no answers to judge",
            "It had no model, so it measured retrieval only. Choose another run, or give it a reader.",
        )
        link("Launch", "Clone it with a reader model", clone=run.id)
