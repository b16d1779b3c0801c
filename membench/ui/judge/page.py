"""Lays out the Judge page. Its tabs that need a run say so when there is none."""

from collections.abc import Callable

from membench.store.tables import Run
from membench.ui import plain
from membench.ui.example import offer_example
from membench.ui.judge.official import show_official
from membench.ui.judge.outside import show_outside_answers
from membench.ui.judge.overrides import show_overrides
from membench.ui.judge.passes import show_passes
from membench.ui.judge.report_card import show_report_card
from membench.ui.judge.review import is_labelling, show_review
from membench.ui.navigation import link
from membench.ui.run_picker import pick_run
from membench.ui.scorecard.pieces import follow_alias, show_fold, show_tabs

_TAB_ALIASES = {
    "Passes": {"tab": "Verdicts"},
    "Official verdicts": {"tab": "Verdicts", "official": "true"},
    "Blind review": {"tab": "Your labels"},
    "Overrides": {"tab": "Your labels", "overrides": "true"},
}


def show() -> None:
    follow_alias(_TAB_ALIASES)
    run = pick_run("Judge", "A score is only as good as its judge. Test it, second-guess it, or replace it.")
    show_tabs(
        {
            "Verdicts": lambda: _with_answers(run, _verdicts),
            "Report card": lambda: show_report_card(run),
            "Your labels": lambda: _with_answers(run, _labels),
            "Outside answers": show_outside_answers,
        }
    )


def _verdicts(run: Run) -> None:
    show_passes(run)
    show_fold("Import official verdicts, or others made elsewhere", "official", lambda: show_official(run))


def _labels(run: Run) -> None:
    show_review(run)
    if not is_labelling(run):  # An override would give a verdict away.
        show_fold("Override the judge's verdicts", "overrides", lambda: show_overrides(run))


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
        offer_example()
