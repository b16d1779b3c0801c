"""Commands that list, cancel and clean up runs and other jobs."""

import json
import time
from datetime import datetime
from typing import Annotated

import typer
from typer import Argument, Option

from membench.cli.common import plain, say, workspace
from membench.cli.follow import result_of
from membench.cli.options import (
    AdaptersWithSecrets,
    AsJson,
)
from membench.errors import InputError

_CANCEL_WAIT_S = 6


def runs(
    as_json: AsJson = False,
    every_kind: Annotated[
        bool, Option("--all", help="Also list other jobs, such as audits and drafts, with their cost.")
    ] = False,
) -> None:
    """List the runs, newest first."""
    if every_kind:
        _list_jobs(as_json)
    else:
        _list_runs(as_json)


def _list_runs(as_json: bool) -> None:
    from membench.cli.tables import print_table
    from membench.reports.listing import list_summaries
    from membench.reports.names import short_names
    from membench.reports.render.sections import Table

    summaries = list_summaries(workspace()[1])
    if as_json:
        typer.echo(json.dumps(summaries, indent=2))
    elif not summaries:
        say("No runs yet. Try: membench run --benchmark demo --adapter bm25 --adapter oracle")
        say("To read judged answers with no key, open a recorded example: membench import --example")
    else:
        rows = [
            [
                each["id"],
                f"{datetime.fromisoformat(each['created_at']).astimezone():%Y-%m-%d %H:%M}",
                each["benchmark"],
                ", ".join(short_names(each["systems"]).values()),
                str(each["k"] or ""),
                f"{each['context_tokens']:,}" if each["context_tokens"] else "",
                each["state"],
                each["coverage"],
                f"{each['settled']:,}/{each['selected']:,}",
                each["name"] or "",
            ]
            for each in summaries
        ]
        columns = [
            "Run",
            "Started",
            "Benchmark",
            "Systems",
            "k",
            "Tokens",
            "State",
            "Coverage",
            "Done",
            "Name",
        ]
        print_table(Table("Runs", columns, rows))


def _list_jobs(as_json: bool) -> None:
    from membench.cli.tables import print_table
    from membench.reports.costs import spent_by
    from membench.reports.render.sections import Table
    from membench.store.jobs import list_jobs
    from membench.store.runs import list_runs

    _, db = workspace()
    jobs, began = list_jobs(db), {run.id: run.began_at for run in list_runs(db)}
    if as_json:
        typer.echo(json.dumps([job.model_dump(exclude={"resume_key"}) for job in jobs], indent=2))
        return
    rows = []
    for job in jobs:
        started = f"{datetime.fromtimestamp(began.get(job.id, job.created_at)):%Y-%m-%d %H:%M}"
        rows.append([job.id, job.kind, started, job.state, spent_by(job), job.title])
    print_table(Table("Jobs", ["Job", "Kind", "Started", "State", "Spent", "About"], rows))


def cancel(
    job: Annotated[str, Argument(metavar="RUN", help="The id of a run or any other job, or `latest`.")],
) -> None:
    """Stop a run or any other job, wherever it was started. What it paid for is kept."""
    from membench.store.jobs import ACTIVE, get_job, list_jobs, request_cancel
    from membench.store.runs import get_run

    _, db = workspace()
    if job == "latest":
        active = [each for each in list_jobs(db) if each.state in ACTIVE]
        job = active[0].id if active else get_run(db, job).id
    stored = get_job(db, job)
    name = f"{stored.kind.capitalize()} {stored.id}"
    if stored.state not in ACTIVE:
        say(f"{name} is not running: it is {stored.state}.")
        return
    request_cancel(db, stored.id)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while (state := get_job(db, stored.id).state) in ACTIVE and time.monotonic() < deadline:
        time.sleep(0.1)
    say(f"{name} is {'stopping' if state in ACTIVE else state}.")


def cleanup(
    run: Annotated[
        str | None,
        Argument(metavar="[RUN]", help="The id of a run, or with --delete of any job. [default: every run]"),
    ] = None,
    kept: Annotated[bool, Option("--kept", help="Also remove the memories that --keep kept.")] = False,
    adapters: AdaptersWithSecrets = None,
    uploads: Annotated[
        bool, Option("--uploads", help="Also remove uploads that no run or draft uses.")
    ] = False,
    delete: Annotated[
        bool,
        Option("--delete", help="Erase this run or other job for good, with the data that only it uses."),
    ] = False,
) -> None:
    """Remove the memories that stopped runs left, here and at vendors. With --delete, erase a run."""
    from membench.engine.launching import clean_up, delete_job
    from membench.engine.run.cleanup import left_on_servers
    from membench.spec import SystemSpec
    from membench.store.runs import get_run

    settings, db = workspace()
    run = get_run(db, run).id if run == "latest" else run
    left, problems = left_on_servers(db, run), []
    if delete:
        if not run:
            raise InputError("Name the run or job to delete. `membench runs --all` lists them.")
        result_of(delete_job(run, settings))
        typer.echo(f"Deleted {run}.")
    else:
        entries = [SystemSpec.parse(text) for text in adapters or ()]
        removed, problems = result_of(clean_up(settings, run, kept=kept, adapters=entries))
        typer.echo(f"Removed {removed} {'memory' if removed == 1 else 'memories'}.")
    for line in left:
        typer.echo(plain(line))
    if uploads:
        from membench.engine.run.uploads import remove_unused_uploads

        typer.echo(f"Unused uploads removed: {remove_unused_uploads(db)}.")
    if problems:
        typer.echo(plain("\n".join(problems)), err=True)
        raise typer.Exit(1)
