"""Commands that add verdicts to a run."""

from pathlib import Path
from typing import Annotated

import typer

from membench.cli.common import Commands, say, workspace
from membench.cli.estimates import follow_or_estimate
from membench.cli.judge_options import (
    Data,
    DoubleCheck,
    JudgeModels,
    JudgePrompt,
    JudgeStyle,
    Style,
    Variant,
    judge_spec,
    or_default,
)
from membench.cli.runs import RunArgument
from membench.cli.spending import BudgetOption, DryRunOption, ModelOption, PriceOption, spending_fields
from membench.errors import InputError

SaveScorecard = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scorecard as JSON.")]


def rejudge(
    run: RunArgument,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    discard: Annotated[
        int | None, typer.Option(metavar="PASS", help="Instead, set this pass aside. The scorecard says so.")
    ] = None,
    budget: BudgetOption = None,
    prices: PriceOption = None,
    model_options: ModelOption = None,
    dry_run: DryRunOption = False,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Judge every answer of a run again, as a new pass. Earlier passes are kept."""
    from membench.engine.judging import rejudge as engine
    from membench.model_config import Spending

    if discard is not None:
        chosen = (judge_model, judge_style != Style.strict, double_check, judge_prompt)
        if any((*chosen, budget, prices, model_options, dry_run)):
            raise InputError("--discard judges nothing, and takes no other option but --save-scorecard.")
        _discard(run, discard, save_scorecard)
        return
    settings, _ = workspace()
    judge = judge_spec(or_default(judge_model, settings), judge_style, double_check, judge_prompt)
    spending = Spending(**spending_fields(budget, prices, model_options))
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
            metavar="FILE", help="JSON Lines of question_id and hypothesis, or a harness's results."
        ),
    ],
    data: Data = None,
    variant: Variant = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An option of the benchmark.")
    ] = None,
    errata: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Known faulty golds, or pinned for the benchmark's own."),
    ] = None,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    budget: BudgetOption = None,
    prices: PriceOption = None,
    model_options: ModelOption = None,
    dry_run: DryRunOption = False,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Score answers made elsewhere. Without a judge, only the metrics that need none."""
    from membench.cli.data import benchmark_options
    from membench.engine.judging.score_answers import score_answers
    from membench.model_config import Spending

    settings, _ = workspace()
    wants_judge = judge_model or judge_style != Style.strict or double_check or judge_prompt
    judge = judge_spec(judge_model, judge_style, double_check, judge_prompt) if wants_judge else None
    launch = score_answers(
        benchmark,
        answers,
        settings,
        data=data,
        variant=variant,
        errata=errata,
        judge=judge,
        spending=Spending(**spending_fields(budget, prices, model_options)),
        dry_run=dry_run,
        options=benchmark_options(option or []),
    )
    follow_or_estimate(launch, dry_run, save_scorecard)


def import_verdicts(
    run: RunArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The scorer's output, by system.")],
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Whose answers each file is about, in order.")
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


COMMANDS: Commands = {
    "rejudge": rejudge,
    "score": score,
    "import-verdicts": import_verdicts,
}
