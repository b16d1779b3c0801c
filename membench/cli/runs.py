"""Commands that start, list and control runs."""

import json
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from membench.cli.common import Commands, plain, say, workspace
from membench.cli.estimates import follow_or_estimate
from membench.cli.follow import result_of, say_destinations
from membench.cli.outputs import check_output
from membench.cli.spending import BudgetOption, DryRunOption, ModelOption, PriceOption, spending_fields
from membench.errors import InputError
from membench.jobs.spawning import head_start

if TYPE_CHECKING:
    from membench.jobs.supervisor import Launch
    from membench.spec import RunSpec

RunArgument = Annotated[str, Argument(metavar="RUN", help="A run's id, or `latest`.")]
SaveOption = Annotated[Path | None, Option(metavar="FILE", help="Write the scorecard JSON here.")]
WorkersOption = Annotated[int | None, Option(help="Questions in flight; 0 chooses.")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
AcknowledgeOption = Annotated[
    list[str] | None, Option(metavar="CASE", help="Let a system store this case's sensitive-looking text.")
]
SecretsOption = Annotated[
    list[str] | None,
    Option("--adapter", metavar="SPEC", help="An adapter of the run, with its secret options."),
]
_CANCEL_WAIT_S = 6


def run(
    benchmark: Annotated[str | None, Option(metavar="NAME", help="See `membench benchmarks`.")] = None,
    data: Annotated[str | None, Option(metavar="PATH", help="A file, a folder or hf:owner/name.")] = None,
    adapters: Annotated[
        list[str] | None,
        Option("--adapter", metavar="SPEC", help="NAME or FILE.py:Class, then :key=value,..."),
    ] = None,
    variant: Annotated[str | None, Option(help="The benchmark's size or edition.")] = None,
    benchmark_options: Annotated[
        list[str] | None, Option("--option", metavar="KEY=VALUE", help="An option of the benchmark.")
    ] = None,
    categories: Annotated[list[str] | None, Option("--category", help="Only this category.")] = None,
    cases: Annotated[list[str] | None, Option("--case", metavar="ID", help="Only this case.")] = None,
    start: Annotated[int | None, Option(help="Skip this many cases.")] = None,
    max_cases: Annotated[int | None, Option(help="At most this many cases, drawn by the seed.")] = None,
    limit: Annotated[int | None, Option(help="A seeded, stratified sample of this many questions.")] = None,
    include: Annotated[
        list[str] | None, Option(metavar="ID", help="A question that the sample must hold.")
    ] = None,
    seed: Annotated[int | None, Option(help="The sample's seed. [default: 0]")] = None,
    errata: Annotated[str | None, Option(metavar="FILE", help="Known faulty golds, or `pinned`.")] = None,
    k: Annotated[
        int | None, Option("--k", help="Show each system's first K hits, instead of equal context.")
    ] = None,
    sweep_k: Annotated[
        list[int] | None, Option(help="A further k: another run on the same ingestion.")
    ] = None,
    context_tokens: Annotated[
        int | None,
        Option(help="The size of the context. [default: 2000, less for short histories; 8000 with --k]"),
    ] = None,
    sweep_context_tokens: Annotated[
        list[int] | None, Option(help="A further context budget: another run on the same ingestion.")
    ] = None,
    fill_context: Annotated[
        bool, Option("--fill-context", help="Fill the context even with --k, which then sets only recall@k.")
    ] = False,
    answer_model: Annotated[str | None, Option(metavar="M", help="The reader. By default the judge.")] = None,
    answer_style: Annotated[str | None, Option(metavar="short|reasoned", help="[default: short]")] = None,
    answer_prompt: Annotated[Path | None, Option(metavar="FILE", help="Your own reader prompt.")] = None,
    answer_tokens: Annotated[int | None, Option(help="The longest reply of the reader.")] = None,
    reader: Annotated[str | None, Option(metavar="one-shot|agentic", help="[default: one-shot]")] = None,
    max_steps: Annotated[int | None, Option(help="Searches of an agentic reader. [default: 4]")] = None,
    judge_models: Annotated[
        list[str] | None, Option("--judge-model", metavar="M", help="Several vote. By default the reader.")
    ] = None,
    judge_style: Annotated[str | None, Option(metavar="strict|lenient", help="[default: strict]")] = None,
    double_check: Annotated[
        bool, Option("--double-check", help="Judge with gold and answer swapped too.")
    ] = False,
    judge_prompt: Annotated[Path | None, Option(metavar="FILE", help="Your own judge prompt.")] = None,
    repeats: Annotated[int | None, Option(help="Ingest and ask this many times, uncached.")] = None,
    resample: Annotated[bool, Option("--resample", help="Each repeat draws its own sample.")] = False,
    until_settled: Annotated[
        bool,
        Option("--until-settled", help="Take conversations in waves, and stop once the verdict is sure."),
    ] = False,
    margin: Annotated[
        float | None, Option(metavar="POINTS", help="Also stop once those left are surely this close.")
    ] = None,
    workers: WorkersOption = None,
    limits: Annotated[
        list[str] | None,
        Option("--endpoint-limit", metavar="NAME=N[,RPM]", help="Concurrency and rate for one endpoint."),
    ] = None,
    budget: BudgetOption = None,
    prices: PriceOption = None,
    model_options: ModelOption = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither reuse nor store model replies.")] = False,
    keep: Annotated[bool, Option("--keep", help="Keep the memories afterwards.")] = False,
    eval_only: Annotated[str | None, Option(metavar="RUN", help="Query this run's kept memories.")] = None,
    extend: Annotated[
        str | None,
        Option(metavar="RUN", help="Add systems or questions to this run, and pay only for those."),
    ] = None,
    acknowledge: AcknowledgeOption = None,
    scheduler: SchedulerOption = None,
    name: Annotated[str | None, Option(help="A name for the run.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="These settings as TOML or JSON.")] = None,
    dry_run: DryRunOption = False,
    save_scorecard: SaveOption = None,
) -> None:
    """Run a bake-off. With no model it is retrieval-only, and needs no key."""
    flags = {field: None if value is False else value for field, value in locals().items()}
    for field in ("no_cache", "config", "dry_run", "save_scorecard", "budget", "prices", "model_options"):
        del flags[field]
    del flags["extend"]
    with head_start():
        from membench.cli.run_options import build_spec, given_fields
        from membench.engine.launching import estimate_run, start_run
        from membench.settings import load_settings

        settings = load_settings()
        flags |= spending_fields(budget, prices, model_options) | {"cache": False if no_cache else None}
        if extend:
            spec, begin = _extension(extend, given_fields(flags, config), dry_run)
        else:
            spec = build_spec(flags, config, settings)
            begin = partial(estimate_run if dry_run else start_run, spec, settings)
        check_output(save_scorecard, spec.model_dump())  # A config file may name further inputs.
        say_destinations(spec, settings)
        launch = begin()
    follow_or_estimate(launch, dry_run, save_scorecard)


def _extension(run: str, changes: dict[str, Any], dry_run: bool) -> tuple["RunSpec", "partial[Launch]"]:
    """Return the settings that the run will roughly have, for the checks before it starts, and its start."""
    from membench.engine.launching import extend_run
    from membench.spec import SystemSpec
    from membench.store.runs import get_run, require_own

    settings, db = workspace()
    old = get_run(db, run)
    require_own(old, "extended")
    entries = [SystemSpec.model_validate(each) for each in changes.pop("adapters", ())]
    grown = old.spec.changed(**changes, adapters=[*old.spec.adapters, *entries])
    return grown, partial(extend_run, old.id, settings, entries, dry_run=dry_run, **changes)


def resume(
    run: RunArgument,
    budget: BudgetOption = None,
    prices: PriceOption = None,
    model_options: ModelOption = None,
    dry_run: DryRunOption = False,
    workers: WorkersOption = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Another scheduler; '' for none.")
    ] = None,
    acknowledge: AcknowledgeOption = None,
    adapters: SecretsOption = None,
    save_scorecard: SaveOption = None,
) -> None:
    """Finish a stopped run, and retry its errors and unjudged answers. A settled run goes on in full."""
    from membench.engine.launching import resume_run
    from membench.spec import SystemSpec
    from membench.store.runs import get_run

    settings, db = workspace()
    stored = get_run(db, run)
    accepted = (*stored.spec.acknowledge, *acknowledge) if acknowledge else None
    given = {"workers": workers, "scheduler": scheduler, "acknowledge": accepted}
    changes = {field: value for field, value in given.items() if value is not None}
    changes |= spending_fields(budget, prices, model_options)
    entries = [SystemSpec.parse(text) for text in adapters or ()]
    launch = resume_run(stored.id, settings, entries, dry_run=dry_run, **changes)
    follow_or_estimate(launch, dry_run, save_scorecard)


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


def runs(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    every_kind: Annotated[
        bool, Option("--all", help="List every job, such as audits and drafts too, with what it spent.")
    ] = False,
) -> None:
    """List the runs, newest first."""
    if every_kind:
        _list_jobs(as_json)
    else:
        _list_runs(as_json)


def _list_jobs(as_json: bool) -> None:
    from membench.reports.costs import spent_by
    from membench.store.jobs import list_jobs

    jobs = list_jobs(workspace()[1])
    if as_json:
        typer.echo(json.dumps([job.model_dump(exclude={"resume_key"}) for job in jobs], indent=2))
        return
    rows: list[tuple[str, ...]] = [
        (
            job.id,
            job.kind,
            f"{datetime.fromtimestamp(job.created_at):%Y-%m-%d %H:%M}",
            job.state,
            spent_by(job),
            job.title,
        )
        for job in jobs
    ]
    _print_table("Jobs", ("Job", "Kind", "Started", "State", "Spent", "About"), rows)


def _list_runs(as_json: bool) -> None:
    from membench.reports.listing import list_summaries
    from membench.reports.names import short_names

    summaries = list_summaries(workspace()[1])
    if as_json:
        typer.echo(json.dumps(summaries, indent=2))
    elif not summaries:
        say("No runs yet. Try: membench run --benchmark demo --adapter bm25 --adapter oracle")
        say("To read judged answers with no key, open a recorded example: membench import --example")
    else:
        _print_table(
            "Runs",
            ("Run", "Started", "Benchmark", "Systems", "k", "Tokens", "State", "Coverage", "Done", "Name"),
            [
                (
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
                )
                for each in summaries
            ],
        )


def cleanup(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="By default every run.")] = None,
    kept: Annotated[bool, Option("--kept", help="Also remove memories kept with --keep.")] = False,
    adapters: SecretsOption = None,
    uploads: Annotated[
        bool, Option("--uploads", help="Also remove uploads that no run or draft uses.")
    ] = False,
    delete: Annotated[
        bool,
        Option("--delete", help="Erase this run or other job for good, with the data that only it uses."),
    ] = False,
) -> None:
    """Remove the memories that stopped runs left, here and at vendors. Results stay, unless --delete."""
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


def _print_table(title: str, headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from membench.cli.tables import print_table
    from membench.reports.render.sections import Table

    print_table(Table(title, list(headings), [list(row) for row in rows]))


COMMANDS: Commands = {"run": run, "runs": runs, "resume": resume, "cancel": cancel, "cleanup": cleanup}
