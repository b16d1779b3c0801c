"""The command that turns chat logs into a data set."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from membench.cli.common import plain, progress_bars, say, warn
from membench.cli.follow import result_of
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    read_pairs,
    read_spending,
)

if TYPE_CHECKING:
    from membench.drafting.job import DraftResult
    from membench.drafting.logs import LogSummary


def draft(
    logs: Annotated[Path, Option(metavar="PATH", help="Your chat logs: a file, a folder or a zip.")],
    output: Annotated[Path, Option(metavar="FILE", help="The data set to write, as a .jsonl file.")],
    plant: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many invented facts to plant in each person's history and ask about. [default: 30, "
            "or 0 with --model]",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", help="A model that writes questions about what was really said.")
    ] = None,
    questions: Annotated[
        int | None, Option(metavar="N", help="How many questions the model writes in all. [default: 50]")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="The field that tells one person from another.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="FIELD=NAME",
            help="Name the logs' column for a FIELD: text, date, role, speaker, session or person. "
            "Repeatable.",
        ),
    ] = None,
    roles: Annotated[
        list[str] | None,
        Option(
            "--role",
            metavar="VALUE=user|assistant",
            help="Say whether a value in the role or speaker column is the user or the assistant. "
            "Repeatable.",
        ),
    ] = None,
    segments: Annotated[
        list[str] | None,
        Option(
            "--segment",
            metavar="FIELD",
            help="A field of the logs, such as plan, whose values each get a score. Repeatable.",
        ),
    ] = None,
    redact: Annotated[
        bool,
        Option(
            "--redact/--no-redact",
            help="Replace people's ids, e-mail addresses, phone numbers, card numbers and keys. Names stay.",
        ),
    ] = True,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="The seed that chooses the facts and excerpts.")
    ] = 0,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    workers: Annotated[int, Option(metavar="N", help="How many model calls to make at once.")] = 8,
    dry_run: DryRun = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before logs leave this machine.")] = False,
) -> None:
    """Turn chat logs into a data set, with planted facts or model-written questions.

    A draft that stopped resumes when the same command is given again. The budget covers every attempt.
    """
    from membench.drafting.job import check_output, preview_draft, start_draft
    from membench.drafting.logs import Layout
    from membench.drafting.spec import DraftSpec
    from membench.files import scratch_in
    from membench.settings import load_settings

    spec = DraftSpec(
        logs=logs,
        output=output,
        plant=plant,
        model=model,
        questions=questions,
        group_by=group_by,
        layout=Layout(
            {field.lower(): name for field, name in read_pairs("--column", "text=msg_txt", columns).items()},
            {
                value: role.lower()
                for value, role in read_pairs("--role", "helpdesk=assistant", roles).items()
            },
            tuple(segments or ()),
        ),
        redact=redact,
        seed=seed,
        workers=workers,
        **read_spending(budget, prices, model_options).given(),
    )
    settings = load_settings()
    if not dry_run:
        check_output(spec)
    if model or dry_run:  # Otherwise there is nothing to agree to, and the logs need be read only once.
        with scratch_in(settings.home), progress_bars() as progress:
            summary, estimate = preview_draft(spec, settings, progress)
        _print_summary(summary)
        typer.echo("The first conversation begins:")
        for row in summary.first_messages:
            typer.echo(plain(" ".join(f"{row['Date']} {row['Role']}: {row['Text']}".split())))
        if estimate:
            typer.echo(plain(f"{estimate.destination}\n{estimate.summary}"))
            warn(*estimate.warnings)
    if dry_run:
        return
    if model and not yes and sys.stdin.isatty() and not settings.endpoint("answer").on_loopback:
        typer.confirm("Send them?", abort=True, err=True)
    result = result_of(start_draft(spec, settings))
    if not model:
        _print_summary(result.logs)
    _print_result(result, with_model=bool(model))


def _print_summary(summary: "LogSummary") -> None:
    typer.echo(plain("\n".join(summary.lines())))
    warn(*summary.warnings)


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
    warn(*result.warnings)
    data = shlex.quote(str(result.path))
    say(f"Next: membench run --benchmark custom --data {data} --adapter bm25 --adapter hybrid")
