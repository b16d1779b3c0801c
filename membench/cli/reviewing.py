"""Commands with which the user labels answers and repairs golds."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from membench.cli.common import plain, say, workspace
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    RunId,
    Seed,
    read_spending,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.model_config import Spending


class OverrideLabel(StrEnum):
    correct = "correct"
    wrong = "wrong"
    clear = "clear"


def review(
    run: RunId,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many answers to label.")] = 30,
    seed: Seed = 0,
    suspects: Annotated[
        bool, typer.Option("--suspects", help="List the gold answers that look wrong.")
    ] = False,
    question: Annotated[
        str | None, typer.Option(metavar="ID", help="The question to repair with --gold or --drop.")
    ] = None,
    gold: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="The question's correct answer. The run's answers to it are judged again."
        ),
    ] = None,
    drop: Annotated[
        bool,
        typer.Option(
            "--drop", help="Leave the question out of the figures. Giving its --gold brings it back."
        ),
    ] = False,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
) -> None:
    """Label answers blind, to see how far the judge agrees with you. Or repair a gold answer."""
    if question is not None or gold is not None or drop:
        if question is None or drop == (gold is not None):
            raise InputError("To repair a gold, give --question ID, and either --gold TEXT or --drop.")
        _repair(run, question, gold, read_spending(budget, prices, model_options), dry_run)
    elif dry_run:
        raise InputError("--dry-run goes with --question, since nothing else here calls a model.")
    elif suspects:
        _list_suspects(run)
    else:
        _label(run, limit, seed)


def _repair(run: str, question: str, gold: str | None, spending: "Spending", dry_run: bool) -> None:
    from membench.cli.estimates import print_estimate
    from membench.cli.follow import result_of
    from membench.cli.tables import print_results
    from membench.engine.judging.repair import start_repair
    from membench.reports.scorecard import Report
    from membench.store.runs import get_run

    settings, db = workspace()
    run_id = get_run(db, run).id
    done = result_of(start_repair(run_id, question, gold, settings, spending, dry_run=dry_run))
    if dry_run:
        print_estimate(done)
        return
    print_results(Report.of_run(db, get_run(db, run_id)).card)
    say(done)


def _list_suspects(run: str) -> None:
    from membench.cli.tables import print_table
    from membench.reports.render.suspects import suspect_golds, suspects_table
    from membench.reports.scorecard import Report
    from membench.store.runs import get_run

    _, db = workspace()
    report = Report.of_run(db, get_run(db, run))
    if found := suspect_golds(report):
        print_table(suspects_table(found, report.card.run.id))
    else:
        say("No gold answer looks wrong. Telling that needs your own data, with full-context or a judge.")


def _label(run: str, limit: int, seed: int) -> None:
    from membench.reports.data.review import blind_sample, review_agreement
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
    run: RunId,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="The question's id.")],
    label: Annotated[OverrideLabel, typer.Argument(help="Your verdict, or `clear` to withdraw it.")],
    system: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The system that gave the answer, if the run has several."),
    ] = None,
    repeat: Annotated[
        int, typer.Option(min=0, metavar="N", help="The repeat that gave the answer, counted from 0.")
    ] = 0,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="Your reason, which is stored with the verdict.")
    ] = "",
) -> None:
    """Overrule the judge on one answer. Your verdict counts in the figures, and is disclosed."""
    from membench.reports.names import short_names
    from membench.store.changes import ResultKey
    from membench.store.reviews import clear_override, set_override
    from membench.store.runs import get_run

    _, db = workspace()
    stored = get_run(db, run)
    short = short_names(entry.name for entry in stored.plan.systems)
    named = [name for name, shown in short.items() if system in (None, name, shown)]
    if len(named) != 1:
        raise InputError(f"Name one of the run's systems with --system: {', '.join(short.values())}.")
    system = named[0]
    key = ResultKey(stored.id, system, repeat, question)
    if label == OverrideLabel.clear:
        clear_override(db, key)
        say(f"The judge's verdict on {question} counts again for {system}.")
    else:
        set_override(db, key, "correct" if label == OverrideLabel.correct else "wrong", note)
        say(f"{question} now counts as {label} for {system}. The judge's verdict is kept beside it.")


def _choose() -> str:
    """Ask for one label. The end of input quits, and loses nothing, since each label is stored at once."""
    while True:
        try:
            reply = input("Is the answer right? [y]es, [n]o, [s]kip, [q]uit: ").strip().lower()
        except (EOFError, KeyboardInterrupt):
            return "q"
        if reply in {"y", "yes", "n", "no", "s", "skip", "q", "quit"}:
            return reply[0]
