"""Prints what a dry run found."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from membench.cli.common import plain
from membench.cli.follow import follow, result_of

if TYPE_CHECKING:
    from membench.engine.planning.costs import CostEstimate
    from membench.jobs.supervisor import Launch


def follow_or_estimate(launch: "Launch", dry_run: bool, save_scorecard: Path | None) -> None:
    if dry_run:
        print_estimate(result_of(launch))
    else:
        follow(launch, save_scorecard)


def print_estimate(estimate: "CostEstimate") -> None:
    from membench.cli.tables import print_table
    from membench.reports.names import renamer, short_names
    from membench.reports.render.sections import Table

    shown = renamer(short_names(estimate.systems))

    def amount(number: int | None) -> str:
        return "unknown" if number is None else f"{number:,}"

    typer.echo(plain(estimate.work))
    rows = [
        [
            shown(line.system),
            line.phase,
            line.model or "unknown",
            *map(amount, (line.calls, line.input_tokens, line.output_tokens)),
            "unknown" if line.cost_usd is None else f"${line.cost_usd:,.4f}",
        ]
        for line in estimate.lines
    ]
    if rows:
        headings = ["System", "Phase", "Model", "Calls", "Input tokens", "Output tokens", "Cost"]
        print_table(Table("Estimate", headings, rows))
    notes = [
        shown(estimate.summary),
        shown(estimate.duration),
        estimate.sensitivity,
        estimate.requests,
        *estimate.warnings,
    ]
    typer.echo(plain("\n".join(filter(None, notes))))
