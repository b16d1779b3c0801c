"""The command that tests a judge."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.common import Commands, console, plain, progress_bars, workspace
from membench.cli.judge_options import (
    Data,
    DoubleCheck,
    JudgeModels,
    JudgePrompt,
    JudgeStyle,
    Seed,
    Style,
    Variant,
    judge_spec,
    or_default,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.scoring.report_card import ErrorRate, ReportCard


def report_card(
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose golds to make probes from; demo by default.")
    ] = None,
    data: Data = None,
    variant: Variant = None,
    probes: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own probes instead.")] = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="Golds to use; from a file, probes of each side.")
    ] = 50,
    seed: Seed = 0,
) -> None:
    """Test a judge on answers known to be right or wrong. Exit status 1 unless it passes."""
    from membench.engine.judging.report_card import run_report_card

    if probes and (benchmark or data or variant):
        raise InputError(
            "A probe file brings its own questions. Leave out --benchmark, --data and --variant."
        )
    settings, db = workspace()
    judge = judge_spec(or_default(judge_model, settings), judge_style, double_check, judge_prompt)
    with progress_bars() as progress:
        card = run_report_card(
            db,
            settings,
            judge,
            benchmark=benchmark or "demo",
            data=data,
            variant=variant,
            probes=probes,
            limit=limit,
            seed=seed,
            progress=progress,
        )
    _print_card(card)
    if card.result != "pass":
        raise typer.Exit(1)


def _print_card(card: "ReportCard") -> None:
    from rich import box
    from rich.table import Column, Table

    from membench.reports.wording import calls_and_cost

    def cells(rate: "ErrorRate") -> tuple[str, ...]:
        known = rate.value is not None
        figures = (f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}") if known else ("unknown", "")
        return f"{rate.mistakes} of {rate.n}", *figures, str(rate.unreadable)

    numbers = [Column(name, justify="right") for name in ("Mistakes", "Rate", "95% interval", "No verdict")]
    table = Table("Probes", *numbers, box=box.SIMPLE_HEAD)
    for right, title, total in (
        (True, "Right answers rejected", card.false_rejection),
        (False, "Wrong answers accepted", card.false_acceptance),
    ):
        table.add_row(title, *cells(total), style="bold")
        for kind in card.kinds:
            if kind.right == right:
                table.add_row(f"  {plain(kind.kind)}", *cells(kind))
    console().print(table)
    spent = calls_and_cost(card.calls, card.cost_usd)
    typer.echo(plain(f"Probes: {card.probes}; seed {card.seed}. {spent}\n{card.summary}"))


COMMANDS: Commands = {"report-card": report_card}
