"""Commands that start, extend and resume runs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from membench.cli.common import workspace
from membench.cli.estimates import follow_or_estimate
from membench.cli.follow import say_destinations
from membench.cli.options import (
    AdaptersWithSecrets,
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
