"""Commands that start, list and control runs."""

import json
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from membench.cli.common import plain, say, workspace
from membench.cli.estimates import follow_or_estimate
from membench.cli.follow import result_of, say_destinations
from membench.cli.options import (
    AsJson,
    BenchmarkOptions,
    Budget,
    Data,
    DoubleCheck,
    DryRun,
    Errata,
    JudgeModels,
    JudgePrompt,
    ModelOptions,
    Prices,
    RunId,
    SaveScorecard,
    Variant,
    read_spending,
)
from membench.cli.outputs import check_output
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.jobs.supervisor import Launch
    from membench.spec import RunSpec

Workers = Annotated[
    int | None,
    Option(
        metavar="N", help="How many questions to work on at once, or 0 to let membench choose. [default: 0]"
    ),
]
Acknowledge = Annotated[
    list[str] | None,
    Option(
        metavar="CASE", help="Let a system store this conversation although it looks sensitive. Repeatable."
    ),
]
AdaptersWithSecrets = Annotated[
    list[str] | None,
    Option(
        "--adapter",
        metavar="SPEC",
        help="An adapter of the run again, with the secrets that were not stored.",
    ),
]

_CANCEL_WAIT_S = 6
# The parameters of `run` that are not simply a field of RunSpec.
_READ_APART = (
    "no_cache",
    "config",
    "extend",
    "dry_run",
    "save_scorecard",
    "budget",
    "prices",
    "model_options",
)


def run(
    benchmark: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The benchmark, such as demo, or custom for your own data.",
            rich_help_panel="What to compare",
        ),
    ] = None,
    adapters: Annotated[
        list[str] | None,
        Option(
            "--adapter",
            metavar="SPEC",
            help="A memory system: NAME or FILE.py:Class, then optionally :key=value,... Repeatable. "
            "`membench adapters` lists the names.",
        ),
    ] = None,
    data: Data = None,
    variant: Variant = None,
    benchmark_options: BenchmarkOptions = None,
    errata: Errata = None,
    acknowledge: Acknowledge = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML or JSON file of settings. Flags win over it.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Ask a sample of this many questions. [default: all]",
            rich_help_panel="Questions",
        ),
    ] = None,
    categories: Annotated[
        list[str] | None, Option("--category", metavar="NAME", help="Ask only this category. Repeatable.")
    ] = None,
    cases: Annotated[
        list[str] | None, Option("--case", metavar="ID", help="Use only this conversation. Repeatable.")
    ] = None,
    max_cases: Annotated[int | None, Option(metavar="N", help="Use at most this many conversations.")] = None,
    start: Annotated[int | None, Option(metavar="N", help="Skip the first N conversations.")] = None,
    include: Annotated[
        list[str] | None, Option(metavar="ID", help="A question that the sample must hold. Repeatable.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of the sample. [default: 0]")] = None,
    context_tokens: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The tokens of retrieved text that the reader sees from each system. [default: 2000, less"
            " for short histories; 8000 with --k]",
            rich_help_panel="What the reader sees",
        ),
    ] = None,
    k: Annotated[
        int | None,
        Option("--k", metavar="N", help="Show each system's first N hits, instead of filling the context."),
    ] = None,
    fill_context: Annotated[
        bool, Option("--fill-context", help="Fill the context even with --k, which then sets only recall@k.")
    ] = False,
    answer_model: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="The reader: the model that answers from what was retrieved. [default: the judge]",
            rich_help_panel="Reader and judge",
        ),
    ] = None,
    answer_style: Annotated[
        str | None,
        Option(metavar="short|reasoned", help="Whether the reader reasons first. [default: short]"),
    ] = None,
    answer_prompt: Annotated[
        Path | None, Option(metavar="FILE", help="A file with your own prompt for the reader.")
    ] = None,
    answer_tokens: Annotated[
        int | None, Option(metavar="N", help="The most tokens in an answer. [default: the benchmark's]")
    ] = None,
    reader: Annotated[
        str | None,
        Option(metavar="one-shot|agentic", help="An agentic reader may search again. [default: one-shot]"),
    ] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="The most searches by an agentic reader. [default: 4]")
    ] = None,
    judge_models: JudgeModels = None,
    judge_style: Annotated[
        str | None,
        Option(
            metavar="strict|lenient",
            help="`lenient` marks as generously as vendors' own tests do. [default: strict]",
        ),
    ] = None,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    repeats: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Run everything this many times, with no cache. [default: 1]",
            rich_help_panel="How sure to be",
        ),
    ] = None,
    resample: Annotated[bool, Option("--resample", help="Draw a new sample for each repeat.")] = False,
    until_settled: Annotated[
        bool, Option("--until-settled", help="Take conversations in waves, and stop once the winner is sure.")
    ] = False,
    margin: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="With --until-settled, also stop once the leading systems are surely within this many "
            "percentage points of each other.",
        ),
    ] = None,
    no_cache: Annotated[
        bool,
        Option("--no-cache", help="Neither reuse nor store model replies.", rich_help_panel="Cost and speed"),
    ] = False,
    dry_run: DryRun = False,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    workers: Workers = None,
    limits: Annotated[
        list[str] | None,
        Option(
            "--endpoint-limit",
            metavar="NAME=N[,RPM]",
            help="The most requests at once, and optionally a minute, to answer, judge, embedding or an "
            "adapter. Repeatable.",
        ),
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    extend: Annotated[
        str | None,
        Option(
            metavar="RUN",
            help="Add systems or questions to this run, and pay only for those.",
            rich_help_panel="Reusing work",
        ),
    ] = None,
    sweep_k: Annotated[
        list[int] | None,
        Option(metavar="N", help="Make a further run with this k, from the same memories. Repeatable."),
    ] = None,
    sweep_context_tokens: Annotated[
        list[int] | None,
        Option(
            metavar="N", help="Make a further run with this context size, from the same memories. Repeatable."
        ),
    ] = None,
    keep: Annotated[bool, Option("--keep", help="Keep the memories afterwards, for --eval-only.")] = False,
    eval_only: Annotated[
        str | None, Option(metavar="RUN", help="Query the memories that this run kept, instead of ingesting.")
    ] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="A name for the run.", rich_help_panel="Output")
    ] = None,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Run a bake-off between memory systems. With no model it tests retrieval only, and needs no key.

    For example: membench run --benchmark demo --adapter bm25 --adapter oracle
    """
    flags = {field: None if value is False else value for field, value in locals().items()}
    for field in _READ_APART:
        del flags[field]

    from membench.cli.run_options import build_spec, given_fields
    from membench.engine.launching import estimate_run, start_run
    from membench.settings import load_settings

    settings = load_settings()
    flags |= read_spending(budget, prices, model_options).given() | {"cache": False if no_cache else None}
    if extend:
        spec, begin = _extension(extend, given_fields(flags, config), dry_run)
    else:
        spec = build_spec(flags, config, settings)
        begin = partial(estimate_run if dry_run else start_run, spec, settings)
    check_output(save_scorecard, spec.model_dump())  # A config file may name further inputs.
    say_destinations(spec, settings)
    follow_or_estimate(begin(), dry_run, save_scorecard)


def _extension(run: str, changes: dict[str, Any], dry_run: bool) -> tuple["RunSpec", "partial[Launch]"]:
    """Return the rough spec of an extended run, for early checks, and a function that starts it."""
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
    run: RunId,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Another Dask scheduler, or '' to go on without one.")
    ] = None,
    acknowledge: Acknowledge = None,
    adapters: AdaptersWithSecrets = None,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Finish a stopped run, and retry its errors and unjudged answers.

    A run that --until-settled ended early goes on to the full run.
    """
    from membench.engine.launching import resume_run
    from membench.spec import SystemSpec
    from membench.store.runs import get_run

    settings, db = workspace()
    stored = get_run(db, run)
    accepted = (*stored.spec.acknowledge, *acknowledge) if acknowledge else None
    given = {"workers": workers, "scheduler": scheduler, "acknowledge": accepted}
    changes = {field: value for field, value in given.items() if value is not None}
    changes |= read_spending(budget, prices, model_options).given()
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
