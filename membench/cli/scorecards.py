"""Commands that export, compare and check scorecards."""

from pathlib import Path

import typer

from membench.cli.common import Commands, say, workspace


def export(
    run: str = typer.Argument(help="A run's id or `latest`."),
    kind: str = typer.Option("json", "--format", help="json, md, html, csv or hypotheses."),
    output: Path = typer.Option(..., "--output", "-o"),
) -> None:
    """Export a run's scorecard."""
    from membench.reports import exports
    from membench.reports.scorecard import Report
    from membench.store.runs import get_run

    _, db = workspace()
    for path in exports.export(Report.of_run(db, get_run(db, run)), kind, output):
        say(f"Wrote {path}")


COMMANDS: Commands = {"export": export}
