"""Commands that start, list and control runs."""

import json
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from membench.cli.common import Commands, plain, progress_bars, say, workspace
from membench.cli.follow import cancelled_by_signals, check_writable, follow, say_destinations
from membench.engine.process.spawning import head_start

if TYPE_CHECKING:
    from membench.engine.planning.estimate import CostEstimate
    from membench.engine.process.supervisor import Launch

RunArgument = Annotated[str, Argument(metavar="RUN", help="A run's id, or `latest`.")]
SaveOption = Annotated[Path | None, Option(metavar="FILE", help="Write the scorecard JSON here.")]
BudgetOption = Annotated[float | None, Option(metavar="USD", help="A hard cap on metered spending.")]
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
    seed: Annotated[int | None, Option(help="The sample's seed. [default: 0]")] = None,
    errata: Annotated[str | None, Option(metavar="FILE", help="Known faulty golds, or `pinned`.")] = None,
    k: Annotated[int | None, Option("--k", help="Hits for each question. [default: 10]")] = None,
    sweep_k: Annotated[
        list[int] | None, Option(help="A further k: another run on the same ingestion.")
    ] = None,
    context_tokens: Annotated[int | None, Option(help="The context budget. [default: 8000]")] = None,
    sweep_context_tokens: Annotated[
        list[int] | None, Option(help="A further context budget: another run on the same ingestion.")
    ] = None,
    fill_context: Annotated[
        bool, Option("--fill-context", help="Ask each system for as many hits as fill the budget, not k.")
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
    prices: Annotated[
        list[str] | None, Option("--price", metavar="M=IN,OUT", help="Dollars for a million tokens.")
    ] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither reuse nor store model replies.")] = False,
    keep: Annotated[bool, Option("--keep", help="Keep the memories afterwards.")] = False,
    eval_only: Annotated[str | None, Option(metavar="RUN", help="Query this run's kept memories.")] = None,
    acknowledge: AcknowledgeOption = None,
    scheduler: SchedulerOption = None,
    name: Annotated[str | None, Option(help="A name for the run.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="These settings as TOML or JSON.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the sample and the cost, and stop.")] = False,
    save_scorecard: SaveOption = None,
) -> None:
    """Run a bake-off. With no model it is retrieval-only, and needs no key."""
    flags = {field: None if value is False else value for field, value in locals().items()}
    for field in ("no_cache", "config", "dry_run", "save_scorecard"):
        del flags[field]
    with head_start():
        from membench.cli.run_options import build_spec
        from membench.engine.process.supervisor import estimate_run, start_run
        from membench.settings import load_settings

        settings = load_settings()
        spec = build_spec(flags | {"cache": False if no_cache else None}, config, settings)
        check_writable(save_scorecard)
        say_destinations(spec, settings)
        launch = (estimate_run if dry_run else start_run)(spec, settings)
    if dry_run:
        _print_estimate(_result_of(launch))
    else:
        follow(launch, None, save_scorecard)


def resume(
    run: RunArgument,
    budget: BudgetOption = None,
    workers: WorkersOption = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Another scheduler; '' for none.")
    ] = None,
    acknowledge: AcknowledgeOption = None,
    adapters: SecretsOption = None,
    save_scorecard: SaveOption = None,
) -> None:
    """Finish a stopped run, and retry its errors and unjudged answers. A settled run goes on in full."""
    from membench.engine.process.supervisor import resume_run
    from membench.spec import SystemSpec
    from membench.store.runs import get_run

    settings, db = workspace()
    check_writable(save_scorecard)
    stored = get_run(db, run)
    accepted = (*stored.spec.acknowledge, *acknowledge) if acknowledge else None
    given = {"budget": budget, "workers": workers, "scheduler": scheduler, "acknowledge": accepted}
    changes = {field: value for field, value in given.items() if value is not None}
    entries = [SystemSpec.parse(text) for text in adapters or ()]
    follow(resume_run(stored.id, settings, entries, **changes), db, save_scorecard)


def cancel(run: RunArgument) -> None:
    """Stop a run, wherever it was started. It can be resumed."""
    from membench.store.runs import ACTIVE, get_run, request_cancel

    _, db = workspace()
    stored = get_run(db, run)
    if stored.state not in ACTIVE:
        say(f"Run {stored.id} is not running: it is {stored.state}.")
        return
    request_cancel(db, stored.id)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while (state := get_run(db, stored.id).state) in ACTIVE and time.monotonic() < deadline:
        time.sleep(0.1)
    say(f"Run {stored.id} is {'stopping' if state in ACTIVE else state}.")


def runs(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """List the runs, newest first."""
    from membench.reports.listing import list_summaries
    from membench.reports.names import short_names

    summaries = list_summaries(workspace()[1])
    if as_json:
        typer.echo(json.dumps(summaries, indent=2))
    elif not summaries:
        say("No runs yet. Try: membench run --benchmark demo --adapter bm25 --adapter oracle")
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
    uploads: Annotated[bool, Option("--uploads", help="Also remove uploads that no run uses.")] = False,
) -> None:
    """Remove the memories that stopped runs left, here and at vendors. Results stay."""
    from membench.engine.process.supervisor import clean_up
    from membench.settings import load_settings
    from membench.spec import SystemSpec

    entries = [SystemSpec.parse(text) for text in adapters or ()]
    removed, problems = _result_of(clean_up(load_settings(), run, kept=kept, adapters=entries))
    typer.echo(f"Removed {removed} {'memory' if removed == 1 else 'memories'}.")
    if uploads:
        from membench.engine.run.uploads import remove_unused_uploads

        typer.echo(f"Unused uploads removed: {remove_unused_uploads(workspace()[1])}.")
    if problems:
        typer.echo(plain("\n".join(problems)), err=True)
        raise typer.Exit(1)


def _result_of(launch: "Launch") -> Any:
    with cancelled_by_signals(launch), progress_bars() as report:
        return launch.result(report)


def _print_estimate(estimate: "CostEstimate") -> None:
    from membench.reports.names import renamer, short_names

    shown = renamer(short_names(estimate.systems))

    def amount(number: int | None) -> str:
        return "unknown" if number is None else f"{number:,}"

    sample = ", ".join(f"{category} {count:,}" for category, count in estimate.questions.items())
    typer.echo(
        plain(f"{sum(estimate.questions.values()):,} questions in {estimate.cases:,} cases: {sample}.")
    )
    rows = [
        (
            shown(line.system),
            line.phase,
            line.model or "unknown",
            *map(amount, (line.calls, line.input_tokens, line.output_tokens)),
            "unknown" if line.cost_usd is None else f"${line.cost_usd:,.4f}",
        )
        for line in estimate.lines
    ]
    if rows:
        _print_table(
            "Estimate",
            ("System", "Phase", "Model", "Calls", "Input tokens", "Output tokens", "Cost"),
            rows,
        )
    typer.echo(
        plain(
            "\n".join(
                filter(
                    None,
                    [
                        shown(estimate.summary),
                        shown(estimate.duration),
                        estimate.requests,
                        *estimate.warnings,
                    ],
                )
            )
        )
    )


def _print_table(title: str, headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from membench.cli.tables import print_table
    from membench.reports.render.sections import Table

    print_table(Table(title, list(headings), [list(row) for row in rows]))


COMMANDS: Commands = {"run": run, "runs": runs, "resume": resume, "cancel": cancel, "cleanup": cleanup}
