"""Commands that judge answers and test judges."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.common import Commands, console, plain, progress_bars, say, workspace
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.scoring.report_card import ErrorRate, ReportCard
    from membench.settings import Settings
    from membench.spec import JudgeSpec


class Style(StrEnum):
    strict = "strict"
    lenient = "lenient"


class OverrideLabel(StrEnum):
    correct = "correct"
    wrong = "wrong"
    clear = "clear"


RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or latest.")]
JudgeModels = Annotated[
    list[str] | None, typer.Option(metavar="MODEL", help="The judge. Repeat it for a majority vote.")
]
JudgeStyle = Annotated[Style, typer.Option(help="Lenient marks as generously as vendors do.")]
DoubleCheck = Annotated[
    bool, typer.Option("--double-check", help="Ask again with gold and prediction swapped; both must agree.")
]
JudgePrompt = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own judge prompt.")]
Data = Annotated[str | None, typer.Option(metavar="PATH", help="The benchmark's data, if not its download.")]
Variant = Annotated[str | None, typer.Option(help="The benchmark's variant.")]
SaveScorecard = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scorecard as JSON.")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="A hard cap on all that the run spends.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed draws the same sample.")]


def rejudge(
    run: RunArgument,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    budget: Budget = None,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Judge every answer of a run again, as a new pass. Earlier passes are kept."""
    from membench.cli.follow import check_writable, follow
    from membench.engine import rejudge as engine

    settings, db = workspace()
    judge = _judge(_or_default(judge_model, settings), judge_style, double_check, judge_prompt)
    check_writable(save_scorecard)
    follow(engine.rejudge(run, judge, settings, budget=budget), db, save_scorecard)


def score(
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="The benchmark that was answered.")],
    answers: Annotated[Path, typer.Option(metavar="FILE", help="JSON Lines of question_id and hypothesis.")],
    data: Data = None,
    variant: Variant = None,
    errata: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Known faulty golds, or pinned for the benchmark's own."),
    ] = None,
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    budget: Budget = None,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Score answers made elsewhere. Without a judge, only the metrics that need none."""
    from membench.cli.follow import check_writable, follow
    from membench.engine.answers import score_answers

    settings, db = workspace()
    wants_judge = judge_model or judge_style != Style.strict or double_check or judge_prompt
    judge = _judge(judge_model, judge_style, double_check, judge_prompt) if wants_judge else None
    check_writable(save_scorecard)
    launch = score_answers(
        benchmark, answers, settings, data=data, variant=variant, errata=errata, judge=judge, budget=budget
    )
    follow(launch, db, save_scorecard)


def import_verdicts(
    run: RunArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The scorer's output, by system.")],
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Whose answers each file is about, in order.")
    ] = None,
) -> None:
    """Add the verdicts of a benchmark's official scorer to a run, as a new pass."""
    from membench.cli.tables import print_results
    from membench.engine import official
    from membench.reports.scorecard import build_scorecard
    from membench.store.runs import get_run

    _, db = workspace()
    stored = get_run(db, run)
    number = official.import_verdicts(db, stored, files, system or ())
    say(f"Imported as pass {number} of run {stored.id}.")
    print_results(build_scorecard(db, get_run(db, stored.id), questions=False))


def report_card(
    judge_model: JudgeModels = None,
    judge_style: JudgeStyle = Style.strict,
    double_check: DoubleCheck = False,
    judge_prompt: JudgePrompt = None,
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose golds to make probes from; demo by default.")
    ] = None,
    data: Data = None,
    variant: Variant = None,
    probes: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own probes instead.")] = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="Golds to use; from a file, probes of each side.")
    ] = 50,
    seed: Seed = 0,
) -> None:
    """Test a judge on answers known to be right or wrong. Exit status 1 unless it passes."""
    from membench.engine.report_card import run_report_card

    if probes and (benchmark or data or variant):
        raise InputError(
            "A probe file brings its own questions. Leave out --benchmark, --data and --variant."
        )
    settings, db = workspace()
    judge = _judge(_or_default(judge_model, settings), judge_style, double_check, judge_prompt)
    with progress_bars() as progress:
        card = run_report_card(
            db,
            settings,
            judge,
            benchmark=benchmark or "demo",
            data=data,
            variant=variant,
            probes=probes,
            limit=limit,
            seed=seed,
            progress=progress,
        )
    _print_card(card)
    if card.result != "pass":
        raise typer.Exit(1)


def review(
    run: RunArgument,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The size of the sample.")] = 30,
    seed: Seed = 0,
) -> None:
    """Label a sample of answers without seeing system or verdict, and see how far the judge agrees."""
    from membench.reports.review import blind_sample, review_agreement
    from membench.store.results import list_passes
    from membench.store.reviews import save_blind_label
    from membench.store.runs import get_run

    _, db = workspace()
    stored = get_run(db, run)
    items = blind_sample(db, stored, limit, seed)
    for number, item in enumerate(items, 1):
        typer.echo(f"\n{number} of {len(items)}")
        for name, text in (("Question", item.question), ("Gold", item.gold), ("Answer", item.answer)):
            typer.echo(f"{name + ':':10}" + plain(text).replace("\n", "\n" + " " * 10))
        choice = _choose()
        if choice == "q":
            break
        if choice != "s":
            save_blind_label(db, item.key, "correct" if choice == "y" else "wrong")
    found = {each.number: review_agreement(db, stored, each.number) for each in list_passes(db, stored.id)}
    lines = [f"Pass {number}: {agreement}" for number, agreement in found.items() if agreement]
    typer.echo("\n" + ("\n".join(lines) or "No answer has both a blind label and a verdict yet."))


def override(
    run: RunArgument,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="The question's id.")],
    label: Annotated[OverrideLabel, typer.Argument(help="Your verdict, or clear to withdraw it.")],
    system: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the run has several.")] = None,
    repeat: Annotated[int, typer.Option(min=0, metavar="N", help="As the scorecard numbers it.")] = 0,
    note: Annotated[str, typer.Option(help="Why.")] = "",
) -> None:
    """Put your own verdict beside the judge's. It counts in the figures, and is disclosed."""
    from membench.store.changes import ResultKey
    from membench.store.reviews import clear_override, set_override
    from membench.store.runs import get_run

    _, db = workspace()
    stored = get_run(db, run)
    names = [entry.name for entry in stored.plan.systems]
    system = names[0] if system is None and len(names) == 1 else system
    if system is None or system not in names:
        raise InputError(f"Name one of the run's systems with --system: {', '.join(names)}.")
    key = ResultKey(stored.id, system, repeat, question)
    if label == OverrideLabel.clear:
        clear_override(db, key)
        say(f"The judge's verdict on {question} counts again for {system}.")
    else:
        set_override(db, key, "correct" if label == OverrideLabel.correct else "wrong", note)
        say(f"{question} now counts as {label} for {system}. The judge's verdict is kept beside it.")


def _or_default(models: list[str] | None, settings: "Settings") -> list[str] | None:
    return models or ([settings.judge_model] if settings.judge_model else None)


def _judge(models: list[str] | None, style: Style, double_check: bool, prompt: Path | None) -> "JudgeSpec":
    from membench.benchmarks.decoding import open_text
    from membench.spec import JudgeSpec

    if not models or not all(model.strip() for model in models):
        raise InputError("Name the judge with --judge-model.")
    text = None
    if prompt:
        with open_text(prompt) as file:
            text = file.read()
    return JudgeSpec.model_validate(
        {"models": models, "style": style.value, "double_check": double_check, "prompt": text}
    )


def _choose() -> str:
    """The end of input quits, like q: every label so far is stored already."""
    while True:
        try:
            reply = input("Is the answer right? [y]es, [n]o, [s]kip, [q]uit: ").strip().lower()
        except (EOFError, KeyboardInterrupt):
            return "q"
        if reply in {"y", "yes", "n", "no", "s", "skip", "q", "quit"}:
            return reply[0]


def _print_card(card: "ReportCard") -> None:
    from rich import box
    from rich.table import Column, Table

    def cells(rate: "ErrorRate") -> tuple[str, ...]:
        known = rate.value is not None
        figures = (f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}") if known else ("unknown", "")
        return f"{rate.mistakes} of {rate.n}", *figures, str(rate.unreadable)

    numbers = [Column(name, justify="right") for name in ("Mistakes", "Rate", "95% interval", "No verdict")]
    table = Table("Probes", *numbers, box=box.SIMPLE_HEAD)
    for right, title, total in (
        (True, "Right answers rejected", card.false_rejection),
        (False, "Wrong answers accepted", card.false_acceptance),
    ):
        table.add_row(title, *cells(total), style="bold")
        for kind in card.kinds:
            if kind.right == right:
                table.add_row(f"  {plain(kind.kind)}", *cells(kind))
    cost = "at an unknown price" if card.cost_usd is None else f"for ${card.cost_usd:.4f}"
    console().print(table)
    typer.echo(
        plain(f"Probes: {card.probes}; seed {card.seed}. {card.calls:,} calls, {cost}.\n{card.summary}")
    )


COMMANDS: Commands = {
    "rejudge": rejudge,
    "score": score,
    "import-verdicts": import_verdicts,
    "report-card": report_card,
    "review": review,
    "override": override,
}
