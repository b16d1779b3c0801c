"""The `membench` command. Command modules import the rest only when they run, so `--help` is instant."""

import gc
import sys
from inspect import cleandoc
from typing import Any

import typer
from typer.core import TyperGroup

from membench import __version__
from membench.cli import (
    adapters,
    audits,
    data,
    drafting,
    explain,
    gate,
    judging,
    memories,
    questions,
    report_card,
    reviewing,
    runs,
    scorecards,
    sweep,
)
from membench.cli.common import register


class _GroupedCommands(TyperGroup):
    """Lists the commands under their headings, each with the whole first paragraph of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            summary = " ".join(cleandoc(command.help or "").partition("\n\n")[0].split())
            sections.setdefault(getattr(command, "rich_help_panel", ""), []).append((name, summary))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedCommands,
    help="Fair, reproducible bake-offs between memory layers for AI agents. Alone, it opens the dashboard.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def ui(
    port: int | None = typer.Option(None, min=1, max=65535, help="By default the first free one from 8501."),
    browser: bool = typer.Option(True, help="Open a browser tab."),
) -> None:
    """Open the dashboard."""
    from membench.ui.server import serve

    serve(port, open_browser=browser)


@app.callback(invoke_without_command=True)
def _root(context: typer.Context, version: bool = typer.Option(False, "--version", is_eager=True)) -> None:
    if version:
        typer.echo(f"membench {__version__}")
        raise typer.Exit


_SECTIONS = {
    "Runs": {"ui": ui} | runs.COMMANDS,
    "Scorecards": scorecards.COMMANDS | sweep.COMMANDS | gate.COMMANDS,
    "Failures": questions.COMMANDS | memories.COMMANDS | explain.COMMANDS,
    "Judging": judging.COMMANDS | report_card.COMMANDS | reviewing.COMMANDS,
    "Data": drafting.COMMANDS | data.COMMANDS,
    "Memory systems": adapters.COMMANDS | audits.COMMANDS,
}
for _heading, _commands in _SECTIONS.items():
    for _name, _function in _commands.items():
        register(app, _heading, _name, _function)


def main() -> None:
    gc.set_threshold(50_000)  # As in the worker: fewer collections make imports quicker.
    try:
        app(sys.argv[1:] or ["ui"], prog_name="membench")
    finally:
        gc.freeze()  # Or the interpreter's exit would search every library's objects for cycles.
