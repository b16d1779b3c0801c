"""The command that turns chat logs into a data set."""

import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from membench.cli.common import Commands, plain, progress_bars, say

if TYPE_CHECKING:
    from membench.drafting.job import DraftResult


def draft(
    logs: Annotated[Path, Option(metavar="PATH", help="An export: a file, a folder or a zip.")],
    output: Annotated[Path, Option(metavar="FILE", help="The data set to write, as .jsonl.")],
    plant: Annotated[
        int | None, Option(metavar="N", help="Facts to plant for each person; 30 if there is no model.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", help="Have this model write questions about what was really said.")
    ] = None,
    questions: Annotated[
        int | None, Option(metavar="N", help="Questions for the model to write, in all; 50 by default.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="The field that tells one person from another.")
    ] = None,
    redact: Annotated[
        bool,
        Option(
            "--redact",
            help="Replace e-mail addresses, phone numbers, card numbers and keys. Names and addresses stay.",
        ),
    ] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="Decides the facts and the excerpts.")] = 0,
    budget: Annotated[
        float | None, Option(metavar="USD", help="The most to spend, resumes included.")
    ] = None,
    prices: Annotated[
        list[str] | None, Option("--price", metavar="M=IN,OUT", help="Dollars for a million tokens.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", help="Model calls in flight.")] = 8,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what was understood, the destination and the cost, and stop.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before logs leave this machine.")] = False,
) -> None:
    """Turn chat logs into a data set, with planted facts or model-written questions.

    A draft that stopped resumes when the same command is given again.
    """
    from membench.cli.run_options import read_prices
    from membench.drafting.job import Drafting, check_output
    from membench.drafting.logs import open_logs
    from membench.drafting.spec import DraftSpec
    from membench.settings import load_settings

    priced = read_prices(prices or [])
    spec = DraftSpec(logs, output, plant, model, questions, group_by, redact, seed, budget, priced, workers)
    settings = load_settings()
    if not dry_run:
        check_output(spec)
    with ExitStack() as stack:
        with progress_bars() as progress:
            opened = stack.enter_context(open_logs(logs, group_by, redact=redact, progress=progress))
            drafting = Drafting(spec, settings, opened, progress)
        typer.echo(plain("\n".join(opened.summary.lines())))
        _warn(opened.summary.warnings)
        if estimate := drafting.estimate():
            typer.echo(plain(f"{estimate.destination}\n{estimate.summary}"))
            _warn(estimate.warnings)
        if dry_run:
            return
        if model and not yes and sys.stdin.isatty() and not settings.endpoint("answer").on_loopback:
            typer.confirm("Send them?", abort=True, err=True)
        with progress_bars() as drafting.progress:
            result = drafting.run()
    _print_result(result, with_model=bool(model))


def _print_result(result: "DraftResult", *, with_model: bool) -> None:
    from membench.reports.wording import calls_and_cost, counted

    categories = ", ".join(f"{name} {count:,}" for name, count in result.categories.items())
    total = counted(sum(result.categories.values()), "question")
    lines = [
        f"Wrote {result.path}: {total} about {counted(result.people, 'person', 'people')} ({categories})."
    ]
    lines += result.notes
    if with_model:
        spent = calls_and_cost(result.calls, result.cost_usd)
        lines.append(f"{spent} Replies reused: {result.cached_calls:,}.")
    typer.echo(plain("\n".join(lines)))
    _warn(result.warnings)
    data = shlex.quote(str(result.path))
    say(f"Next: membench run --benchmark custom --data {data} --adapter bm25 --adapter hybrid")


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        typer.echo(plain(f"Warning: {warning}"), err=True)


COMMANDS: Commands = {"draft": draft}
