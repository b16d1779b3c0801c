"""The commands that audit memory systems and show stored audits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from membench.cli.common import console, new_table, plain, say, warn, workspace
from membench.cli.follow import follow_job
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    SystemModel,
    read_spending,
)
from membench.errors import InputError, MembenchError

if TYPE_CHECKING:
    from membench.audit.estimate import Estimate
    from membench.audit.spec import ProbeSpec
    from membench.jobs.supervisor import Launch
    from membench.reports.audit_model import Audit
    from membench.settings import Settings
    from membench.store.database import Database

_COLOURS = {"pass": "green", "fail": "bold red", "measured": "cyan", "not_verified": "yellow"}
_OFFENCES_SHOWN = 3
_FLAGS = {"users": "--users", "memories": "--memories", "growth": "--growth", "rates": "--rate"}
_FLAGS |= {"step_s": "--step-seconds", "patience_s": "--patience"}
SaveAudit = Annotated[Path | None, Option(metavar="FILE", help="Also write the audit to this JSON file.")]


def audit(
    adapter: Annotated[list[str], Option(metavar="SPEC", help="A memory system to audit. Repeatable.")],
    check: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A check to run: isolation, erase, neighbours, forget, freshness, growth or load. "
            "Repeatable. [default: all]",
        ),
    ] = None,
    save_audit: SaveAudit = None,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
    answer_model: SystemModel = None,
    users: Annotated[
        int | None,
        Option(metavar="N", help="How many users the isolation and load checks create. [default: 8]"),
    ] = None,
    memories: Annotated[
        int | None,
        Option(metavar="N", help="How many facts the erase check stores and deletes. [default: 300]"),
    ] = None,
    growth: Annotated[
        list[int] | None,
        Option(
            metavar="TIMES",
            help="A history size for the growth check, as a multiple of 20 turns. Repeatable. [default: 1,"
            " 10 and 100]",
        ),
    ] = None,
    rate: Annotated[
        list[float] | None,
        Option(
            metavar="N",
            help="A rate for the load check, in searches a second. Repeatable. [default: rates that suit "
            "the system, up to 5 for a hosted service]",
        ),
    ] = None,
    step_seconds: Annotated[
        float | None,
        Option(metavar="S", help="How many seconds the load check holds each rate. [default: 3]"),
    ] = None,
    patience: Annotated[
        float | None,
        Option(
            metavar="S",
            help="How many seconds to wait for a late write or deletion to show. [default: 10, or 60 for a"
            " hosted vendor]",
        ),
    ] = None,
) -> None:
    """Test memory systems for leaks, deletion, freshness, growth and load. Exit status 1 if a check fails."""
    from membench.audit.jobs import estimate_audit, start_audit
    from membench.audit.spec import AuditSpec

    given = read_spending(budget, prices, model_options).given()
    given |= {"checks": check, "answer_model": answer_model, "users": users}
    given |= {"memories": memories, "growth": growth, "rates": rate}
    given |= {"step_s": step_seconds, "patience_s": patience}
    given = {name: value for name, value in given.items() if value is not None}
    spec = AuditSpec.from_form(_FLAGS, adapters=adapter, **given)
    settings, db = workspace()
    if dry_run:
        print_estimate(estimate_audit(spec, settings).result())
        return
    launch = start_audit(spec, settings)
    follow_probes(launch, "Audit", spec, settings)
    _report(_stored(db, launch.ids[0]), save_audit)


def print_estimate(estimate: "Estimate") -> None:
    typer.echo(plain("\n".join(map(str, estimate.systems))))
    warn(*estimate.warnings)


def follow_probes(launch: "Launch", noun: str, spec: "ProbeSpec", settings: "Settings") -> Any:
    """Follow an audit or the doctor, and return its result. After a crash, clean up and return None."""
    from membench.audit.jobs import clean_up_probes

    follow_job(launch, lambda: say(f"{noun} {launch.ids[0]}."))
    launch.wait_started()  # Raises what stopped it from starting.
    try:
        return launch.result()
    except MembenchError as error:
        problems = clean_up_probes(spec, settings).result()
        typer.echo(plain("\n".join([str(error), *problems])), err=True)
        return None


def audits(
    reference: Annotated[
        str | None, typer.Argument(metavar="[AUDIT]", help="The id of an audit to show, or `latest`.")
    ] = None,
    save_audit: SaveAudit = None,
) -> None:
    """List the stored audits, or show one."""
    from membench.reports.audit_model import Audit
    from membench.store.audits import list_audits

    _, db = workspace()
    if reference is None:
        if save_audit:
            raise InputError("Name the audit: its id, or `latest`.")
        listed = [Audit.model_validate(row.document) for row in list_audits(db)]
        lines = [f"{each.id}  {each.created_at}  {each.state}  {each.summary}" for each in listed]
        typer.echo(plain("\n".join(lines) or "No audits yet. Start one with `membench audit`."))
        return
    stored = _stored(db, reference)
    _report(stored, save_audit)


def _stored(db: "Database", reference: str) -> "Audit":
    from membench.reports.audit_model import Audit
    from membench.store.audits import get_audit

    return Audit.model_validate(get_audit(db, reference).document)


def _report(document: "Audit", path: Path | None) -> None:
    from rich.text import Text

    from membench.reports.wording import dollars, stop_cause

    for system in document.systems:
        table = new_table("Check", "Result", "Detail")
        for name, check in system.checks.items():
            shown = (check.offences or [])[:_OFFENCES_SHOWN]
            lines = [check.detail, *(f"{each.what} {each.where}: {each.text!r}" for each in shown)]
            lines += filter(None, [check.sample_note(len(shown))])
            result = Text(check.result.replace("_", " "), _COLOURS[check.result])
            table.add_row(name, result, plain("\n".join(lines)))
        console().print(plain(f"{system.name} (cost: {dollars(system.cost_usd)})"), style="bold")
        console().print(table, "")
    warn(*[*(f"{s.name}: {w}" for s in document.systems for w in s.warnings), *document.warnings])
    if path:
        from membench.reports.folders import FolderHider
        from membench.reports.render.exports import write_text

        try:
            write_text(path, [FolderHider()(document).model_dump_json(indent=2), "\n"])
        except InputError as error:
            raise InputError(f"{error} The audit is stored.") from None
        say(f"Saved {path}.")
    if document.state != "finished":
        cause = stop_cause(document.state, document.stop_reason)
        typer.echo(plain(f"Audit {document.id} is {document.state}. {cause}".strip()), err=True)
    if document.state == "interrupted":
        typer.echo("`membench cleanup` removes anything that it left.", err=True)
    if document.failed or document.state != "finished":
        raise typer.Exit(1)
