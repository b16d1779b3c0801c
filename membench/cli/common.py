"""Gives every command -q and --log-level, errors without tracebacks, and plain-text output."""

import functools
import inspect
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from membench.cli.outputs import check_outputs
from membench.errors import InputError, MembenchError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from membench.records import Progress
    from membench.settings import Settings
    from membench.store.database import Database

Commands = dict[str, Callable[..., None]]
Source = Annotated[
    str,
    typer.Argument(metavar="RUN_OR_FILE", help="A run's id, `latest`, an imported scorecard's id or a file."),
]
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


@dataclass
class _Verbosity:
    quiet: bool = False


verbosity = _Verbosity()

_SHARED_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=option)
    for name, kind, option in (
        ("quiet", bool, typer.Option(False, "-q", "--quiet", help="Show no progress or commentary.")),
        ("log_level", LogLevel, typer.Option("error", case_sensitive=False, help="What to log here.")),
    )
]


def register(app: typer.Typer, heading: str, name: str, function: Callable[..., None]) -> None:
    """Add a command. `InputError` exits with status 2, and any other error of ours with 1."""

    @functools.wraps(function)
    def command(*, quiet: bool, log_level: LogLevel, **arguments: Any) -> None:
        from membench.settings import silence_telemetry

        silence_telemetry()
        verbosity.quiet = quiet
        logging.basicConfig(level=log_level.upper(), format="%(message)s")
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")  # A Windows pipe is not UTF-8.
        try:
            if name != "draft":  # It has a stricter rule, under which it may replace its own earlier file.
                check_outputs(arguments)
            function(**arguments)
        except MembenchError as error:
            typer.echo(f"Error: {plain(str(error))}", err=True)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None

    signature = inspect.signature(function)
    parameters = [*signature.parameters.values(), *_SHARED_OPTIONS]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, rich_help_panel=heading)(command)


def plain(text: str) -> str:
    """Text from data or models, without the control characters that would steer a terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def console(*, stderr: bool = False) -> "Console":
    """Results go to standard output; progress and commentary to standard error, unless -q."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        quiet=stderr and verbosity.quiet,
        markup=False,
        emoji=False,
        highlight=False,
        width=None if is_terminal else 160,
    )


def new_table(*headings: str) -> "Table":
    from rich import box
    from rich.table import Column, Table

    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def say(message: str) -> None:
    console(stderr=True).print(plain(message), soft_wrap=True)


def print_json_list(rows: Iterable[dict[str, Any]]) -> None:
    """Row by row, since those of a large run would not fit in memory together."""
    sys.stdout.write("[")
    sys.stdout.writelines(f"{',' * bool(at)}\n{json.dumps(row)}" for at, row in enumerate(rows))
    sys.stdout.write("\n]\n")


def workspace() -> tuple["Settings", "Database"]:
    from membench.settings import load_settings
    from membench.store.database import open_database

    settings = load_settings()
    return settings, open_database(settings.database)


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """One bar for each task that is reported."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console(stderr=True), disable=verbosity.quiet) as bars:

        def report(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(plain(task), total=total)
            bars.update(tasks[task], completed=done, total=total)

        yield report
