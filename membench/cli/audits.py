"""The commands that audit memory systems and show stored audits."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from membench.cli.common import Commands, console, new_table, plain, progress_bars, say, workspace
from membench.cli.follow import check_writable
from membench.errors import InputError, MembenchError

if TYPE_CHECKING:
    from membench.engine.process.supervisor import Launch
    from membench.reports.audit_model import Audit
    from membench.store.database import Database

_REFRESH_S = 0.3
_COLOURS = {"pass": "green", "fail": "bold red", "measured": "cyan", "not_verified": "yellow"}
SaveAudit = Annotated[Path | None, Option(metavar="FILE", help="Also write the audit as JSON.")]


def audit(
    adapter: Annotated[list[str], Option(metavar="SPEC", help="A memory system. Repeatable.")],
    check: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="isolation, erase, neighbours, forget, freshness, growth or load. Repeatable; default all.",
        ),
    ] = None,
    budget: Annotated[float | None, Option(metavar="USD", help="A hard cap on model spending.")] = None,
    save_audit: SaveAudit = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the estimate, and spend nothing.")] = False,
    answer_model: Annotated[
        str | None, Option(help="For a system that needs a model and names none.")
    ] = None,
    users: Annotated[int | None, Option(metavar="N", help="Users of isolation and load; 8.")] = None,
    memories: Annotated[int | None, Option(metavar="N", help="Facts that erase deletes; 300.")] = None,
    growth: Annotated[
        list[int] | None, Option(metavar="TIMES", help="A multiple of 20 turns; 1, 10 and 100. Repeatable.")
    ] = None,
    rate: Annotated[
        list[float] | None,
        Option(metavar="N", help="Searches a second; at most 5 for a service. Repeatable."),
    ] = None,
    step_seconds: Annotated[float | None, Option(metavar="S", help="How long each rate lasts; 3.")] = None,
    patience: Annotated[
        float | None, Option(metavar="S", help="Wait for late indexing or deletion; 10, or 60 for a vendor.")
    ] = None,
) -> None:
    """Test memory systems for leaks, deletion, freshness, growth and load. Exit status 1 if a check fails."""
    from membench.audit.jobs import clean_up_audit, estimate_audit, start_audit
    from membench.audit.spec import AuditSpec

    given: dict[str, object] = {
        "checks": check,
        "budget": budget,
        "answer_model": answer_model,
        "users": users,
    }
    given |= {"memories": memories, "growth": growth, "rates": rate}
    given |= {"step_s": step_seconds, "patience_s": patience}
    spec = AuditSpec(adapters=adapter, **{name: value for name, value in given.items() if value is not None})
    check_writable(save_audit)
    settings, db = workspace()
    if dry_run:
        typer.echo(plain("\n".join(map(str, estimate_audit(spec, settings).result()))))
        return
    launch = start_audit(spec, settings)
    audit_id = _follow(launch, db)
    try:
        launch.result()
    except MembenchError as error:
        problems = clean_up_audit(spec, settings).result()
        typer.echo(plain("\n".join([str(error), *problems])), err=True)
    _report(_stored(db, audit_id), save_audit)


def audits(
    reference: Annotated[
        str | None, typer.Argument(metavar="[AUDIT]", help="Show this one: an id or `latest`.")
    ] = None,
    save_audit: SaveAudit = None,
    cancel: Annotated[bool, Option("--cancel", help="Stop it, wherever it was started.")] = False,
) -> None:
    """List the stored audits, or show or cancel one."""
    from membench.reports.audit_model import Audit
    from membench.store.audits import list_audits, request_cancel

    _, db = workspace()
    if reference is None:
        if cancel or save_audit:
            raise InputError("Name the audit: its id, or `latest`.")
        listed = [Audit.model_validate(row.document) for row in list_audits(db)]
        lines = [f"{each.id}  {each.created_at}  {each.state}  {each.summary}" for each in listed]
        typer.echo(plain("\n".join(lines) or "No audits yet. Start one with `membench audit`."))
        return
    stored = _stored(db, reference)
    if cancel:
        request_cancel(db, stored.id)
        say(f"Audit {stored.id} is {'stopping' if stored.state == 'running' else stored.state}.")
        return
    check_writable(save_audit)
    _report(stored, save_audit)


def _stored(db: "Database", reference: str) -> "Audit":
    from membench.reports.audit_model import Audit
    from membench.store.audits import get_audit

    return Audit.model_validate(get_audit(db, reference).document)


def _follow(launch: "Launch", db: "Database") -> str:
    """The first Ctrl-C lets the audit remove what it made. A second ends its process."""
    from membench.reports.audit_model import Audit
    from membench.store.audits import get_audit, request_cancel

    signals: list[int] = []

    def interrupt(number: int, _: object) -> None:
        signals.append(number)
        if len(signals) > 1 or not launch.run_ids:
            launch.cancel()

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        audit_id = launch.wait_started()
        say("\n".join([f"Audit {audit_id}.", *(s.estimate or "" for s in _stored(db, audit_id).systems)]))
        with progress_bars() as report:
            ended = False
            while not ended:
                ended = launch.wait(_REFRESH_S)
                row = get_audit(db, audit_id)
                if signals and not row.cancel_requested:
                    request_cancel(db, audit_id)
                for system in Audit.model_validate(row.document).systems:
                    report(f"{system.name}: checks", system.completed, len(system.checks))
        return audit_id
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _report(document: "Audit", path: Path | None) -> None:
    from rich.text import Text

    from membench.reports.wording import dollars

    for system in document.systems:
        table = new_table("Check", "Result", "Detail")
        for name, check in system.checks.items():
            lines = [check.detail]
            for offence in (check.offences or [])[:1]:
                asked = f"Asked {offence.question!r}, it returned" if offence.question else "It listed"
                lines.append(f"{offence.what} {asked} {offence.text!r}")
            result = Text(check.result.replace("_", " "), _COLOURS[check.result])
            table.add_row(name, result, plain("\n".join(lines)))
        console().print(plain(f"{system.name} (cost: {dollars(system.cost_usd)})"), style="bold")
        console().print(table, "")
    for warning in [*(f"{s.name}: {w}" for s in document.systems for w in s.warnings), *document.warnings]:
        typer.echo(f"Warning: {plain(warning)}", err=True)
    if path:
        from membench.reports.render.exports import write_text

        try:
            write_text(path, [document.model_dump_json(indent=2), "\n"])
        except InputError as error:
            raise InputError(f"{error} The audit is stored.") from None
        say(f"Saved {path}.")
    if document.state != "finished":
        typer.echo(plain(f"Audit {document.id} is {document.state}. {document.stop_reason or ''}"), err=True)
    if document.failed or document.state != "finished":
        raise typer.Exit(1)


COMMANDS: Commands = {"audit": audit, "audits": audits}
