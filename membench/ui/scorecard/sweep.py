"""Shows a sweep of k or of the context size: the picks, a chart and a table."""

from dataclasses import replace

from membench.errors import InputError
from membench.reports.compare.sweep import Sweep, analyse_sweep, own_sweep
from membench.reports.render import sweep as rendering
from membench.reports.render.charts.colours import system_colours
from membench.reports.render.charts.sweep import sweep_chart
from membench.reports.scorecard import Report
from membench.store.runs import list_runs
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.loading import derived, report_of
from membench.ui.scorecard.pieces import show_chart, show_table
from membench.ui.state import database


def other_settings(report: Report) -> list[Run]:
    """Return the runs that queried the same memories at another k or context size."""
    run, setup = report.card.run, report.card.disclosure
    return [
        each
        for each in list_runs(database())
        if each.id != run.id
        and each.memories_of == (run.ingested_by or run.id)
        and (each.spec.depth, each.spec.context_size) != (setup.k, setup.context_tokens)
    ]


def show_own_sweep(report: Report) -> None:
    reports = own_sweep(report, [report_of(run) for run in other_settings(report)])
    if len(reports) > 1:
        show_sweep(reports)
    else:
        plain.notice("The other runs on these memories differ in more than k and the context size.")


def show_sweep(reports: list[Report]) -> None:
    try:
        sweep = derived(_analysed, *reports)
    except InputError as error:
        plain.notice(str(error), "warning")
        return
    colours, short = system_colours(sweep.cards[0].systems), rendering.names(sweep)
    picks = zip((colours[system.name] for system in sweep.systems), rendering.picks(sweep), strict=True)
    plain.show("best_settings", picks=picks)
    if not sweep.obstacle:
        plain.caption(rendering.CAVEAT)
    show_chart(sweep_chart(sweep))
    table = rendering.table(sweep)
    notes = [note.replace("Coverage: smoke", "Coverage: demo data") for note in table.notes]
    show_table(replace(table, notes=notes), {short[name]: colour for name, colour in colours.items()})


def _analysed(*reports: Report) -> Sweep:
    return analyse_sweep(reports)
