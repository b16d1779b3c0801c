"""The command that projects a monthly bill."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from membench.cli.common import say, warn
from membench.cli.options import (
    AsJson,
    Source,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.reports.decision.assumptions import Assumptions
    from membench.reports.model import Scorecard
    from membench.reports.scorecard import Report

BillFile = Annotated[
    Path | None,
    Option(
        "--bill",
        metavar="FILE",
        help="A TOML or JSON file of traffic and prices, to use instead of the saved ones.",
    ),
]


def bill(
    source: Source,
    users: Annotated[
        int | None, Option(metavar="N", help="How many users you have. [default: as saved, or 1000]")
    ] = None,
    messages: Annotated[
        float | None,
        Option(metavar="N", help="How many messages each user sends in a month. [default: as saved, or 100]"),
    ] = None,
    questions: Annotated[
        float | None,
        Option(metavar="N", help="How many questions each user asks in a month. [default: as saved, or 20]"),
    ] = None,
    plan: Annotated[
        list[str] | None,
        Option(
            metavar="SYSTEM:PRICE=USD,...",
            help="A system's own prices in dollars: fee (a month), per_message, per_search and per_item. "
            "Repeatable.",
        ),
    ] = None,
    reader_price: Annotated[
        float | None,
        Option(
            metavar="USD",
            help="The reader's price in dollars for a million tokens, if the run has no priced reader.",
        ),
    ] = None,
    history: Annotated[
        float | None,
        Option(
            metavar="N",
            help="How many messages of a user's history full-context sends. [default: one month's]",
        ),
    ] = None,
    window: Annotated[
        int | None,
        Option(metavar="TOKENS", help="The reader's context window in tokens. [default: its listed window]"),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="How many percentage points a cheaper or faster pick may be behind the leader, at worst. "
            "[default: 3]",
        ),
    ] = None,
    max_bill: Annotated[
        float | None,
        Option(metavar="USD", help="Rule out a system that costs more dollars than this a month."),
    ] = None,
    max_latency: Annotated[
        float | None,
        Option(
            metavar="MS",
            help="Rule out a system whose 95th-percentile search takes more milliseconds than this.",
        ),
    ] = None,
    bill_file: BillFile = None,
    save: Annotated[bool, Option("--save", help="Keep these figures for later bills and exports.")] = False,
    as_json: AsJson = False,
) -> None:
    """Project each system's monthly bill for your traffic, and say which to pick."""
    from membench.reports.compare.sources import open_source

    report = open_source(source)
    traffic = {"users": users, "messages": messages, "questions": questions, "history": history}
    limits = {"window": window, "tolerance": tolerance, "max_bill": max_bill, "max_latency": max_latency}
    assumptions = assumptions_for(
        report.card, bill_file, plan, reader_price=reader_price, **traffic, **limits
    )
    _show(report, assumptions, as_json=as_json, save=save)


def assumptions_for(
    card: "Scorecard", file: Path | None, plans: list[str] | None = None, **flags: float | None
) -> "Assumptions":
    """Return a bill's traffic and prices: those of `file` or the saved ones, changed by the flags."""
    from membench.cli.run_options import read_config
    from membench.reports.decision.assumptions import Assumptions, load_assumptions
    from membench.reports.names import short_names
    from membench.settings import load_settings

    short = short_names(system.name for system in card.systems)
    names = {shown: name for name, shown in short.items()} | {name: name for name in short}
    if file:
        base = Assumptions().changed(read_config(file), str(file))
        for name in base.plans.keys() - short.keys():
            warn(f"{file} has a plan for {name}, which is not a system of this scorecard.")
    else:
        base = load_assumptions(load_settings().home)
    fields: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    fields["plans"] = {}
    for text in plans or ():
        name, prices = _plan(text)
        if name not in names:
            raise InputError(f"The run has no system {name!r}. Choose from: {', '.join(short.values())}.")
        fields["plans"].setdefault(names[name], {}).update(prices)
    return base.changed(fields)


def _plan(text: str) -> tuple[str, dict[str, str | None]]:
    """Read one --plan as a system's name and its prices. An empty price withdraws a saved one."""
    name, _, prices = text.rpartition(":")
    pairs = [each.partition("=") for each in prices.split(",")]
    if not name or not all(equals for _, equals, _ in pairs):
        raise InputError(f"Cannot read the plan {text!r}. Write it as zep:fee=25,per_message=0.001.")
    return name, {key.strip().replace("-", "_"): value.strip() or None for key, _, value in pairs}


def _show(report: "Report", assumptions: "Assumptions", *, as_json: bool, save: bool) -> None:
    from membench.cli.tables import print_brief, print_table
    from membench.reports.decision.assumptions import save_assumptions, saved_path
    from membench.reports.names import for_display
    from membench.reports.render.bill import bill_tables
    from membench.reports.render.brief import as_data
    from membench.settings import load_settings

    if as_json:
        typer.echo(json.dumps(as_data(report.card, assumptions, stored=report.stored), indent=2))
    else:
        card = for_display(report.card)
        print_brief(card, assumptions, stored=report.stored)
        for table in bill_tables(card, assumptions):
            print_table(table)
    if save:
        home = load_settings().home
        save_assumptions(home, assumptions)
        say(f"Saved {saved_path(home)}, for the dashboard and every export.")
