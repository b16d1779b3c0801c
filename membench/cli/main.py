"""Builds the `membench` command. Commands import the rest only when they run, so `--help` is instant."""

import functools
import gc
import inspect
import io
import logging
import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from membench import __version__
from membench.cli import (
    adapters,
    audits,
    bill,
    data,
    drafting,
    explain,
    gate,
    jobs,
    judging,
    memories,
    questions,
    report_card,
    reviewing,
    runs,
    scorecards,
    sweep,
)
from membench.cli.common import plain, verbosity
from membench.cli.outputs import check_outputs
from membench.errors import InputError, MembenchError


def ui(
    port: int | None = typer.Option(
        None, min=1, max=65535, metavar="N", help="The port. [default: the first free one from 8501]"
    ),
    browser: bool = typer.Option(True, help="Whether to open a browser tab."),
) -> None:
    """Open the dashboard, as `membench` alone does."""
    from membench.ui.server import serve

    serve(port, open_browser=browser)


# A command is named after its function, with hyphens for underscores.
_SECTIONS: dict[str, list[Callable[..., None]]] = {
    "Start here": [ui, runs.run, scorecards.show, questions.questions, scorecards.export],
    "Runs": [jobs.runs, runs.resume, jobs.cancel, jobs.cleanup, memories.memories, explain.explain],
    "Deciding": [bill.bill, scorecards.compare, sweep.sweep, gate.gate],
    "Other people's results": [scorecards.import_, scorecards.verify, scorecards.repeat, judging.score],
    "Judging": [
        *(judging.rejudge, report_card.report_card, reviewing.review),
        *(reviewing.override, judging.import_verdicts),
    ],
    "Data": [data.benchmarks, data.fetch, drafting.draft, data.template, data.preview],
    "Memory systems": [adapters.adapters, adapters.doctor, audits.audit, audits.audits, adapters.serve],
}


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


_QUIET = typer.Option(False, "-q", "--quiet", help="Print only results, warnings and errors.")
_LOG_LEVEL = typer.Option("error", case_sensitive=False, help="The least serious log messages to print.")
_SHARED_OPTIONS = [
    inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, annotation=bool, default=_QUIET),
    inspect.Parameter("log_level", inspect.Parameter.KEYWORD_ONLY, annotation=LogLevel, default=_LOG_LEVEL),
]


class _GroupedCommands(TyperGroup):
    """Lists the commands under their headings, each with the whole first paragraph of its help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = (
            (each, (name, " ".join(inspect.cleandoc(each.help or "").partition("\n\n")[0].split())))
            for name, each in self.commands.items()
        )
        _write_sections(formatter, "Commands", rows)
        _write_sections(formatter, "Options", ((p, p.get_help_record(ctx)) for p in self.get_params(ctx)))


class _GroupedOptions(TyperCommand):
    """Lists a command's options under headings, if it has any."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            chosen = (each for each in self.get_params(ctx) if each.param_type_name == kind)
            _write_sections(formatter, f"{kind.title()}s", ((p, p.get_help_record(ctx)) for p in chosen))


def _write_sections(formatter: Any, heading: str, rows: Iterable[tuple[object, Any]]) -> None:
    """Write each item's row of help. An item with a `rich_help_panel` starts the section of that name."""
    sections: dict[str, list[Any]] = {}
    for item, row in rows:
        heading = getattr(item, "rich_help_panel", None) or heading
        sections.setdefault(heading, []).append(row)
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)


app = typer.Typer(
    cls=_GroupedCommands,
    help="Fair, reproducible bake-offs between memory layers for AI agents.",
    epilog="`membench COMMAND --help` describes a command's options.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", is_eager=True, help="Print the version.")) -> None:
    if version:
        typer.echo(f"membench {__version__}")
        raise typer.Exit


def _register(heading: str, function: Callable[..., None]) -> None:
    """Add a command, with -q and --log-level. `InputError` exits with status 2, and other errors with 1."""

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
            if function is not drafting.draft:  # It has its own rule, and may replace its own earlier file.
                check_outputs(arguments)
            function(**arguments)
        except MembenchError as error:
            typer.echo(f"Error: {plain(str(error))}", err=True)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None

    signature = inspect.signature(function)
    parameters = [*signature.parameters.values(), *_SHARED_OPTIONS]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    name = function.__name__.strip("_").replace("_", "-")
    app.command(name, cls=_GroupedOptions, rich_help_panel=heading)(command)


for _heading, _functions in _SECTIONS.items():
    for _function in _functions:
        _register(_heading, _function)


def main() -> None:
    gc.set_threshold(50_000)  # As in the worker: fewer collections make imports quicker.
    try:
        app(sys.argv[1:] or ["ui"], prog_name="membench")
    finally:
        gc.freeze()  # Or the interpreter's exit would search every library's objects for cycles.
