"""Shows a sweep of k or of the context budget in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from membench.cli.common import console, plain

if TYPE_CHECKING:
    from membench.reports.compare.sweep import Sweep
    from membench.reports.render.sections import Table
    from membench.reports.scorecard import Report

_BAR = 30  # Letters, for a score of 100%.


def sweep(
    sources: Annotated[
        list[str], Argument(metavar="RUN_OR_FILE...", help="Any run of a sweep, or each of its scorecards.")
    ],
) -> None:
    """Compare runs that differ in k or context size, and name the cheapest that is as good as the best."""
    from membench.reports.compare.sources import open_source, stored_sweep

    reports = [open_source(source) for source in sources]
    print_sweep(stored_sweep(reports[0]) if len(reports) == 1 else reports)


def print_sweep(reports: Sequence["Report"]) -> None:
    from membench.cli.tables import print_table
    from membench.reports.compare.sweep import analyse_sweep
    from membench.reports.render import sweep as rendering

    swept = analyse_sweep(reports)
    screen = console()
    print_table(_bars(swept, ascii_only=screen.options.ascii_only))
    print_table(rendering.table(swept))
    screen.print()
    for sentence in rendering.picks(swept):
        screen.print(plain(sentence), style="bold", soft_wrap=True)
    if not swept.obstacle:
        screen.print(rendering.CAVEAT, soft_wrap=True)


def _bars(swept: "Sweep", *, ascii_only: bool) -> "Table":
    """Draw a sweep as a table of bars: each setting's score, context size and cost."""
    from membench.reports.render.sections import Table
    from membench.reports.render.sweep import names
    from membench.scoring.metrics import metric

    def bar(amount: float | None, most: float, letters: int) -> str:
        return ("#" if ascii_only else "█") * round(letters * (amount or 0) / (most or 1))

    short, points = names(swept), [(system, point) for system in swept.systems for point in system.points]
    tokens = max(point.context_tokens or 0 for _, point in points)
    cost = max(point.cost or 0 for _, point in points)
    columns = ["System", "Setting", metric(swept.metric).title, "Context tokens", "Cost"]
    rows = [
        [
            short[system.name],
            point.setting + " *" * (point is system.pick),
            bar(point.score.value if point.score else 0, 1, _BAR - 6 * bool(cost)),
            bar(point.context_tokens, tokens, _BAR // 2),
            "unknown" if point.cost is None else bar(point.cost, cost, _BAR // 3),
        ]
        for system, point in points
    ]
    shown = slice(None if cost else -1)
    return Table("Score against what it takes (* picked)", columns[shown], [row[shown] for row in rows])
