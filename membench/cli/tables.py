"""Shows a scorecard in the terminal."""

from dataclasses import replace
from typing import TYPE_CHECKING

from membench.cli.common import console, plain

if TYPE_CHECKING:
    from membench.reports.model import Scorecard
    from membench.reports.render.sections import Table


def print_results(scorecard: "Scorecard", *, published: bool = False) -> None:
    """The main tables, the warnings, and last the coverage and the verdict."""
    from membench.reports.render import sections

    makers = (
        *(sections.leaderboard, sections.categories, sections.metrics, sections.comparisons),
        *(sections.bounds, sections.repeats, sections.passes, sections.errata, sections.speed),
    )
    tables = [replace(make(scorecard), notes=()) for make in makers]
    _print(scorecard, [*tables, sections.published(scorecard)] if published else tables)


def print_scorecard(scorecard: "Scorecard") -> None:
    """Every table with its notes, and the disclosure."""
    from membench.reports.render import disclosure, sections

    disclosed = [disclosure.settings(scorecard), disclosure.systems(scorecard)]
    _print(scorecard, [*sections.results(scorecard), *disclosed])


def _print(scorecard: "Scorecard", tables: list["Table"]) -> None:
    from membench.reports.render import sections

    screen = console()
    screen.print(plain(sections.title(scorecard)), style="bold")
    for table in tables:
        if table.rows:
            print_table(table)
    screen.print()
    for warning in scorecard.warnings:
        screen.print(plain(f"Warning: {warning}"), style="yellow", soft_wrap=True)
    screen.print(plain(sections.stamp(scorecard)), soft_wrap=True)
    screen.print(plain(scorecard.headline.sentence), style="bold", soft_wrap=True)


def print_table(table: "Table") -> None:
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        grid.add_column(plain(column), overflow="fold")
    for row in table.rows:
        grid.add_row(*map(plain, row))
    screen = console()
    screen.print(plain(f"\n{table.title}"), style="bold")
    screen.print(grid)
    for note in table.notes:
        screen.print(plain(note), style="dim", soft_wrap=True)
