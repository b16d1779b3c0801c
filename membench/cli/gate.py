"""The command that gates a change to a memory system."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from membench.cli.common import console, plain, say


def gate(
    base: Annotated[str, Argument(metavar="BASE", help="The run or scorecard file before the change.")],
    new: Annotated[str, Argument(metavar="NEW", help="The run or scorecard file after the change.")],
    systems: Annotated[
        list[str] | None,
        Option(
            "--system",
            metavar="NAME",
            help="A system to check. Repeatable. [default: every contender of BASE]",
        ),
    ] = None,
    margin: Annotated[
        float, Option(metavar="POINTS", help="How many percentage points a score may drop.")
    ] = 2.0,
    allow_inconclusive: Annotated[
        bool, Option("--allow-inconclusive", help="Exit with status 0 if there is too little data to decide.")
    ] = False,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="Fail if 1,000 questions cost more dollars than this.")
    ] = None,
    max_context_tokens: Annotated[
        int | None, Option(metavar="N", help="Fail if the reader's mean context has more tokens than this.")
    ] = None,
    max_latency: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Fail if the 95th-percentile search takes more seconds than this."),
    ] = None,
    markdown: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the result as a Markdown comment for a pull request."),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Check that a change made no system worse. Exit status 1 if it fails or is inconclusive."""
    from membench.cli.tables import print_table
    from membench.reports.compare.gate import run_gate
    from membench.reports.compare.gate_checks import GateRules
    from membench.reports.compare.sources import open_source
    from membench.reports.render import gate as rendering
    from membench.reports.render.exports import write_text

    rules = GateRules(margin, allow_inconclusive, max_cost, max_context_tokens, max_latency)
    result = run_gate(open_source(base), open_source(new), rules, systems or ())
    for table in rendering.tables(result):
        print_table(table)
    screen = console()
    screen.print()
    for line in (rendering.stamp(result), *result.notes, *result.reasons):
        screen.print(plain(line), soft_wrap=True)
    screen.print(plain(result.headline), style="bold", soft_wrap=True)
    for path, render in ((markdown, rendering.markdown), (junit, rendering.junit)):
        if path:
            write_text(path, [render(result)])
            say(f"Wrote {path}")
    if not result.passed:
        raise typer.Exit(1)
