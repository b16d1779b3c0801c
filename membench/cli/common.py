"""Writes the commands' output as plain text: results, commentary, warnings and progress bars."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from membench.records import Progress
    from membench.settings import Settings
    from membench.store.database import Database

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class _Verbosity:
    quiet: bool = False


verbosity = _Verbosity()


def plain(text: str) -> str:
    """Replace the control characters in text from data or models, since they could steer a terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def console(*, stderr: bool = False) -> "Console":
    """Return a console for results, or with `stderr` for the commentary that -q silences."""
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
    """Print commentary to standard error, unless -q was given."""
    console(stderr=True).print(plain(message), soft_wrap=True)


def warn(*messages: str) -> None:
    """Print warnings to standard error, even with -q."""
    for message in messages:
        typer.echo(f"Warning: {plain(message)}", err=True)


def print_json_list(rows: Iterable[dict[str, Any]]) -> None:
    """Print a JSON list row by row, since the rows of a large run may not fit in memory together."""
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
    """Yield a progress callback that draws one bar for each task that it is told about."""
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
