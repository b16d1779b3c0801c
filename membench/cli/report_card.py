"""The command that tests a judge."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.common import console, new_table, plain, workspace
from membench.cli.estimates import print_estimate
from membench.cli.follow import result_of
from membench.cli.options import (
    Budget,
    Data,
    DoubleCheck,
    DryRun,
    JudgeModels,
    JudgePrompt,
    JudgeStyle,
    ModelOptions,
    Prices,
    Seed,
    Style,
    Variant,
    read_judge,
    read_spending,
)
from membench.errors import Halt, InputError

if TYPE_CHECKING:
    from membench.model_config import Spending
    from membench.scoring.report_card import ErrorRate, ReportCard

_GOLDS = 50


def report_card(
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="Only give this run's judge the short check that a pick needs."
        ),
    ] = None,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    benchmark: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The benchmark from whose gold answers the test answers are made. [default: demo]",
        ),
    ] = None,
    data: Data = None,
    variant: Variant = None,
    probes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file of your own answers that are known to be right or wrong."),
    ] = None,
    limit: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="N",
            help="How many gold answers to use or, with --probes, how many right and how many wrong answers.",
        ),
    ] = _GOLDS,
    seed: Seed = 0,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
) -> None:
    """Test a judge on answers known to be right or wrong. Exit status 1 unless it passes."""
    from membench.engine.judging.report_card import CARRY_ON, ProbeChoice, start_report_card

    spending = read_spending(budget, prices, model_options)
    if run:
        chosen = (judge_model, judge_style != Style.strict, double_check, judge_prompt)
        if any((*chosen, benchmark, data, variant, probes, limit != _GOLDS, seed)):
            raise InputError(
                "--run checks the run's own judge on its own golds. Choose no judge and no probes."
            )
        _check_run(run, spending, dry_run)
        return
    if probes and (benchmark or data or variant):
        raise InputError(
            "A probe file brings its own questions. Leave out --benchmark, --data and --variant."
        )
    settings, _ = workspace()
    judge = read_judge(judge_model, judge_style, double_check, judge_prompt)
    choice = ProbeChoice(benchmark or "demo", data, variant, probes, limit, seed)
    try:
        outcome = result_of(start_report_card(judge, settings, choice, spending, dry_run=dry_run))
    except Halt as halt:
        raise type(halt)(f"{halt} {CARRY_ON}") from None
    if dry_run:
        print_estimate(outcome)
        return
    _print_card(outcome)
    if outcome.result != "pass":
        raise typer.Exit(1)


def _check_run(run: str, spending: "Spending", dry_run: bool) -> None:
    from membench.engine.judging.check import start_check

    outcome = result_of(start_check(run, workspace()[0], spending, dry_run=dry_run))
    if dry_run:
        print_estimate(outcome)
        return
    typer.echo(plain(outcome.summary))
    if outcome.result not in ("pass", "not_needed"):
        raise typer.Exit(1)


def _print_card(card: "ReportCard") -> None:
    from membench.reports.wording import calls_and_cost

    def cells(rate: "ErrorRate") -> tuple[str, ...]:
        known = rate.value is not None
        figures = (f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}") if known else ("unknown", "")
        return f"{rate.mistakes} of {rate.n}", *figures, str(rate.unreadable)

    table = new_table("Probes", "Mistakes", "Rate", "95% interval", "No verdict")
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
