"""Shows a scorecard in the terminal."""

from dataclasses import replace
from typing import TYPE_CHECKING

from membench.cli.common import console, new_table, plain, warn
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.reports.decision.assumptions import Assumptions
    from membench.reports.model import Scorecard
    from membench.reports.render.brief import Brief
    from membench.reports.render.sections import Table

_SYSTEM_COLUMN = 20  # Letters, for a score and its interval on one line.


def print_results(scorecard: "Scorecard", *, published: bool = False) -> None:
    """Print a scorecard's main tables and warnings, and end with its coverage and verdict."""
    from membench.reports.decision.assumptions import load_assumptions
    from membench.reports.names import for_display
    from membench.reports.render import sections
    from membench.reports.render.brief import brief_of
    from membench.settings import load_settings

    scorecard = for_display(scorecard)
    makers = (
        *(sections.leaderboard, sections.categories, sections.segments, sections.metrics),
        *(sections.comparisons, sections.bounds, sections.repeats, sections.passes, sections.survival),
        *(sections.funnel, sections.errata, sections.context_curve, sections.speed),
    )
    tables = [replace(make(scorecard), notes=()) for make in makers]
    tables.append(sections.stopping(scorecard))
    _print(scorecard, [*tables, sections.published(scorecard)] if published else tables)
    try:
        assumptions = load_assumptions(load_settings().home)
    except InputError as error:  # A damaged file must not hide a run's result.
        warn(f"{error} Until then, bills use the example traffic.")
        assumptions = None
    brief = brief_of(scorecard, assumptions, stored=not published)
    _print_caveats(scorecard, brief)
    _print_verdict(brief)


def print_scorecard(scorecard: "Scorecard", assumptions: "Assumptions", *, stored: bool) -> None:
    """Print the brief, every table with its notes, and the disclosure."""
    from membench.reports.names import for_display
    from membench.reports.render import disclosure, sections
    from membench.reports.render.bill import bill_tables

    scorecard = for_display(scorecard)
    disclosed = [disclosure.settings(scorecard), disclosure.systems(scorecard)]
    print_brief(scorecard, assumptions, stored=stored)
    console().print()
    _print(scorecard, [*sections.results(scorecard), *bill_tables(scorecard, assumptions), *disclosed])


def print_brief(scorecard: "Scorecard", assumptions: "Assumptions", *, stored: bool) -> None:
    from membench.reports.render.brief import brief_of

    brief, screen = brief_of(scorecard, assumptions, stored=stored), console()
    _print_verdict(brief)
    _print_caveats(scorecard, brief)
    print_table(brief.table)
    for heading, texts in brief.parts.items():
        screen.print(f"\n{heading}", style="bold")
        for text in texts:
            screen.print(plain(f"- {text}"), soft_wrap=True)


def _print_verdict(brief: "Brief") -> None:
    for each in brief.reproductions:
        console().print(plain(each.sentence), style="bold", soft_wrap=True)
    console().print(plain(brief.headline), style="bold", soft_wrap=True)
    console().print(plain(f"{brief.why}\nNext: {brief.step.text}"), soft_wrap=True)


def _print(scorecard: "Scorecard", tables: list["Table"]) -> None:
    from membench.reports.costs import run_cost
    from membench.reports.render import sections

    screen = console()
    screen.print(plain(sections.title(scorecard)), style="bold")
    for table in tables:
        if table.rows:
            for part in table.split(max(2, screen.width // _SYSTEM_COLUMN - 1)):
                print_table(part)
    screen.print()
    if cost := run_cost(scorecard):
        screen.print(plain(cost), soft_wrap=True)


def _print_caveats(scorecard: "Scorecard", brief: "Brief") -> None:
    from membench.reports.render import sections

    screen = console()
    for warning in brief.warnings:
        screen.print(plain(f"Warning: {warning}"), style="yellow", soft_wrap=True)
    screen.print(plain(sections.stamp(scorecard)), soft_wrap=True)


def print_table(table: "Table") -> None:
    grid = new_table(*map(plain, table.columns))
    for row in table.rows:
        grid.add_row(*map(plain, row))
    screen = console()
    screen.print(plain(f"\n{table.title}"), style="bold")
    screen.print(grid)
    for note in table.notes:
        screen.print(plain(note), style="dim", soft_wrap=True)
