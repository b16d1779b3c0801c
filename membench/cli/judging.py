"""Commands that add verdicts to a run."""

from pathlib import Path
from typing import Annotated

import typer

from membench.cli.common import say, workspace
from membench.cli.estimates import follow_or_estimate
from membench.cli.options import (
    BenchmarkOptions,
    Budget,
    Data,
    DoubleCheck,
    DryRun,
    Errata,
    JudgeModels,
    JudgePrompt,
    JudgeStyle,
    ModelOptions,
    Prices,
    RunId,
    SaveScorecard,
    Style,
    Variant,
    read_judge,
    read_pairs,
    read_spending,
)
from membench.errors import InputError


def rejudge(
    run: RunId,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    discard: Annotated[
        int | None,
        typer.Option(
            metavar="PASS",
            help="Set the judging pass with this number aside, instead of adding one. The scorecard says so.",
        ),
    ] = None,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Judge every answer of a run again, as a new pass. Earlier passes are kept."""
    from membench.engine.judging import rejudge as engine

    if discard is not None:
        chosen = (judge_model, judge_style != Style.strict, double_check, judge_prompt)
        if any((*chosen, budget, prices, model_options, dry_run)):
            raise InputError("--discard judges nothing, and takes no other option but --save-scorecard.")
        _discard(run, discard, save_scorecard)
        return
    settings, _ = workspace()
    judge = read_judge(judge_model, judge_style, double_check, judge_prompt)
    spending = read_spending(budget, prices, model_options)
    follow_or_estimate(
        engine.rejudge(run, judge, settings, spending, dry_run=dry_run), dry_run, save_scorecard
    )


def _discard(run: str, number: int, save_scorecard: Path | None) -> None:
    from membench.cli.tables import print_results
    from membench.engine.judging.discard import discard_pass
    from membench.reports.render.exports import export
    from membench.reports.scorecard import Report
    from membench.store.runs import get_run

    _, db = workspace()
    say(discard_pass(db, run, number))
    report = Report.of_run(db, get_run(db, run))
    print_results(report.card)
    if save_scorecard:
        export(report, "json", save_scorecard)


def score(
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="The benchmark that was answered.")],
    answers: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The answers: JSON Lines of question_id and hypothesis, or another harness's result file.",
        ),
    ],
    data: Data = None,
    variant: Variant = None,
    option: BenchmarkOptions = None,
    errata: Errata = None,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Score answers that were made elsewhere. With no judge, it gives only the metrics that need none."""
    from membench.engine.judging.score_answers import score_answers

    settings, _ = workspace()
    wants_judge = judge_model or judge_style != Style.strict or double_check or judge_prompt
    judge = read_judge(judge_model, judge_style, double_check, judge_prompt) if wants_judge else None
    launch = score_answers(
        benchmark,
        answers,
        settings,
        data=data,
        variant=variant,
        errata=errata,
        judge=judge,
        spending=read_spending(budget, prices, model_options),
        dry_run=dry_run,
        options=read_pairs("--option", "KEY=VALUE", option),
    )
    follow_or_estimate(launch, dry_run, save_scorecard)


def import_verdicts(
    run: RunId,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The files of verdicts, one for each system and repeat."),
    ],
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The system that each file is about, in the order of the files."),
    ] = None,
) -> None:
    """Add verdicts made elsewhere, such as by a benchmark's official scorer, as a new pass."""
    from membench.cli.tables import print_results
    from membench.engine.judging import import_verdicts as engine
    from membench.reports.scorecard import build_scorecard
    from membench.store.runs import get_run

    _, db = workspace()
    stored = get_run(db, run)
    number = engine.import_verdicts(db, stored, files, system or ())
    say(f"Imported as pass {number} of run {stored.id}.")
    print_results(build_scorecard(db, get_run(db, stored.id), questions=False))
