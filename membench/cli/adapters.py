"""Commands about memory systems."""

from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.common import Commands, console, new_table, plain, say
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.adapters.protocol import Option

_COLOURS = {"passed": "green", "failed": "red", "warning": "yellow", "skipped": "dim"}


def adapters(name: str | None = typer.Argument(None, help="Show this adapter's options.")) -> None:
    """List the memory systems, or one system's options."""
    from membench.adapters.loading.options import did_you_mean
    from membench.adapters.registry import catalogue
    from membench.settings import load_settings

    entries = {entry.name: entry for entry in catalogue(load_settings())}
    if name is None:
        table = new_table("Adapter", "What it is", "Options", "Lacks")
        for entry in entries.values():
            options = ", ".join(option.name for option in entry.options)
            control = "Control. " if entry.role == "control" else ""
            table.add_row(*map(plain, (entry.name, control + entry.info.summary, options, entry.lacks or "")))
        console().print(table)
        say("For the options of one: membench adapters NAME")
        return
    if name not in entries:
        raise InputError(f"Unknown adapter {name}.{did_you_mean(name, entries)}")
    entry = entries[name]
    keys = entry.info.keys and f"Reads: {', '.join(entry.info.keys)}"
    lines = (f"{entry.info.title}: {entry.info.summary}", keys, entry.lacks and f"Lacks: {entry.lacks}")
    console().print(plain("\n".join(line for line in lines if line)))
    table = new_table("Option", "Values", "Default", "Meaning")
    for option in entry.options:
        values = " | ".join(option.choices) or option.kind.__name__
        table.add_row(option.name, values, _default(option), option.help)
    table.add_row("label", "str", name, "The name of this entry in a run.")
    console().print(table)


def doctor(
    adapter: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Probe this system with a few calls. Repeatable.")
    ] = None,
    answer_model: str | None = typer.Option(None, help="For a system that needs a model and names none."),
) -> None:
    """Check this installation, or whether a memory system can be compared fairly."""
    from rich.text import Text

    from membench.audit.doctor import diagnose, diagnose_setup
    from membench.settings import load_settings
    from membench.spec import SystemSpec

    settings = load_settings()
    failed = False
    specs: list[SystemSpec | None] = [SystemSpec.parse(text) for text in adapter or ()]
    for spec in specs or [None]:
        if spec:
            console().print(plain(str(spec.redacted())), style="bold")
        checks = diagnose(spec, settings, answer_model) if spec else diagnose_setup(settings)
        table = new_table("Check", "Result", "Detail")
        for check in checks:
            table.add_row(plain(check.name), Text(check.status, _COLOURS[check.status]), plain(check.detail))
        console().print(table)
        failed |= any(check.status == "failed" for check in checks)
    if failed:
        raise typer.Exit(1)


def serve(
    adapter: str = typer.Option(..., metavar="SPEC", help="The memory system to offer."),
    host: str = typer.Option("127.0.0.1", help="Any other than loopback needs AML_MEMORY_API_KEY."),
    port: int = typer.Option(8080, min=0, max=65535, help="0 takes any free port."),
    answer_model: str | None = typer.Option(None, help="For a system that needs a model and names none."),
) -> None:
    """Offer a memory system over HTTP, by the Agent Memory Leaderboard's Add/Search contract."""
    from membench.integrations.serve.server import serve_forever
    from membench.settings import load_settings
    from membench.spec import SystemSpec

    serve_forever(SystemSpec.parse(adapter), load_settings(), host, port, answer_model, announce=say)


def _default(option: "Option") -> str:
    if option.required:
        return "(required)"
    if isinstance(option.default, bool):
        return str(option.default).lower()
    return "" if option.default is None else str(option.default)


COMMANDS: Commands = {"adapters": adapters, "doctor": doctor, "serve": serve}
