"""Commands about memory systems."""

from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.audits import follow_probes, print_estimate
from membench.cli.common import console, new_table, plain, say, workspace
from membench.cli.follow import say_destinations
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    SystemModel,
    read_spending,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.adapters.protocol import Option
    from membench.audit.doctor import Check

_COLOURS = {
    "passed": "green",
    "failed": "red",
    "warning": "yellow",
    "not verified": "yellow",
    "skipped": "dim",
}


def adapters(name: str | None = typer.Argument(None, help="An adapter whose options to show.")) -> None:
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
        list[str] | None,
        typer.Option(metavar="SPEC", help="A memory system to test with a few calls. Repeatable."),
    ] = None,
    answer_model: SystemModel = None,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Test with a few facts from this data set, instead of made-up ones."
        ),
    ] = None,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
) -> None:
    """Check this installation, or whether a memory system can be compared fairly."""
    from membench.audit.jobs import estimate_doctor, start_doctor
    from membench.audit.spec import ProbeSpec
    from membench.settings import load_settings
    from membench.spec import RunSpec

    settings, spending = load_settings(), read_spending(budget, prices, model_options).given()
    if data and not adapter:
        raise InputError("--data needs a system to probe. Add --adapter.")
    if not adapter:  # No job and no worker, since the home or its database may be what is broken.
        from membench.audit.doctor import diagnose_setup

        raise typer.Exit(0 if _print_checks(diagnose_setup(settings)) else 1)
    spec = ProbeSpec(adapters=adapter, answer_model=answer_model, **spending)
    own = RunSpec(benchmark="custom", data=data, adapters=adapter) if data else None
    if own:
        say_destinations(own, settings)
    if dry_run:
        print_estimate(estimate_doctor(spec, settings, own).result())
        return
    launch = start_doctor(spec, settings, own)
    found, passed = follow_probes(launch, "Doctor", spec, settings) or {}, True
    # Imported only now, since Ctrl-C would not reach the job during the import.
    from membench.reports.wording import stop_cause
    from membench.store.jobs import get_job

    for entry, checks in zip(spec.adapters, found.values(), strict=False):
        console().print(plain(str(entry.redacted())), style="bold")
        passed &= _print_checks(checks)
    job = get_job(workspace()[1], launch.ids[0])
    if job.state != "finished":
        cause = stop_cause(job.state, job.stop_reason)
        typer.echo(plain(f"Doctor {job.id} is {job.state}. {cause}".strip()), err=True)
    if not passed or job.state != "finished":
        raise typer.Exit(1)


def _print_checks(checks: list["Check"]) -> bool:
    """Print the doctor's checks, and return True unless one of them failed."""
    from rich.text import Text

    table = new_table("Check", "Result", "Detail")
    for check in checks:
        table.add_row(plain(check.name), Text(check.status, _COLOURS[check.status]), plain(check.detail))
    console().print(table)
    return all(check.status != "failed" for check in checks)


def serve(
    adapter: str = typer.Option(..., metavar="SPEC", help="The memory system to serve."),
    host: str = typer.Option(
        "127.0.0.1", help="The address to listen on. Any but loopback needs AML_MEMORY_API_KEY."
    ),
    port: int = typer.Option(8080, min=0, max=65535, help="The port to listen on, or 0 for any free one."),
    answer_model: SystemModel = None,
) -> None:
    """Serve a memory system over HTTP, with the Agent Memory Leaderboard's Add and Search API."""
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
