"""The command that asks a model about a run's failures and memories."""

from typing import Annotated

from typer import Option

from membench.cli.common import say, workspace
from membench.cli.estimates import print_estimate
from membench.cli.follow import result_of
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    RunId,
    read_spending,
)
from membench.errors import CallFailed, Halt, InputError


def explain(
    reference: RunId,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="The model to ask. [default: MEMBENCH_JUDGE_MODEL, or the run's judge]",
        ),
    ] = None,
    limit: Annotated[
        int,
        Option(
            min=1,
            metavar="N",
            help="The most failures, and the most flagged memories, to ask about for each system.",
        ),
    ] = 100,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
) -> None:
    """Ask a model why questions failed, and whether memories are true. It changes no score."""
    from membench.cli.tables import print_table
    from membench.explaining.job import CARRY_ON, default_model, start_explaining
    from membench.reports.render.opinions import opinions_table
    from membench.store.opinions import CAUTION, list_opinions
    from membench.store.runs import get_run

    settings, db = workspace()
    run = get_run(db, reference)
    if not (model := (model or "").strip() or default_model(run, settings)):
        raise InputError("Name the model to ask with --model.")
    spending = read_spending(budget, prices, model_options)
    try:
        estimate = result_of(start_explaining(run.id, model, limit, settings, spending, dry_run=dry_run))
    except (Halt, CallFailed) as stop:
        raise type(stop)(f"{stop} {CARRY_ON}") from None
    if dry_run:
        print_estimate(estimate)
    elif opinions := list_opinions(db, run.id):
        print_table(opinions_table(run, opinions))
        say(CAUTION)
        say(f"To read them: `membench questions {run.id} --id ID`, `membench memories {run.id} --flagged`.")
