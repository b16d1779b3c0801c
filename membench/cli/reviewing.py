"""Commands with which the user labels answers and repairs golds."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from membench.cli.common import Commands, plain, say, workspace
from membench.cli.judge_options import Seed
from membench.cli.runs import RunArgument
from membench.cli.spending import BudgetOption, PriceOption, spending_fields
from membench.errors import InputError


class OverrideLabel(StrEnum):
    correct = "correct"
    wrong = "wrong"
    clear = "clear"


def review(
    run: RunArgument,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The size of the sample.")] = 30,
    seed: Seed = 0,
    suspects: Annotated[bool, typer.Option("--suspects", help="Instead, list the suspect golds.")] = False,
    question: Annotated[str | None, typer.Option(metavar="ID", help="Instead, repair this question.")] = None,
    gold: Annotated[str | None, typer.Option(metavar="TEXT", help="Its right answer, to judge by.")] = None,
    drop: Annotated[bool, typer.Option("--drop", help="Leave it out. Its --gold brings it back.")] = False,
    budget: BudgetOption = None,
    prices: PriceOption = None,
) -> None:
    """Label answers blind, to see how far the judge agrees. Or repair a gold of your own data."""
    if question is not None or gold is not None or drop:
        if question is None or drop == (gold is not None):
            raise InputError("To repair a gold, give --question ID, and either --gold TEXT or --drop.")
        _repair(run, question, gold, spending_fields(budget, prices, None))
    elif suspects:
        _list_suspects(run)
    else:
        _label(run, limit, seed)


def _repair(run: str, question: str, gold: str | None, terms: dict[str, Any]) -> None:
    from membench.cli.follow import result_of
    from membench.cli.tables import print_results
    from membench.engine.judging.repair import start_repair
    from membench.model_config import Spending
    from membench.reports.scorecard import Report
    from membench.store.runs import get_run

    settings, db = workspace()
    run_id, spending = get_run(db, run).id, Spending(**terms)
    done = result_of(start_repair(run_id, question, gold, settings, spending))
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
        say("No gold is suspect. That is told on your own data, from full-context or from judged answers.")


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


def _choose() -> str:
    """The end of input quits, like q: every label so far is stored already."""
    while True:
        try:
            reply = input("Is the answer right? [y]es, [n]o, [s]kip, [q]uit: ").strip().lower()
        except (EOFError, KeyboardInterrupt):
            return "q"
        if reply in {"y", "yes", "n", "no", "s", "skip", "q", "quit"}:
            return reply[0]


COMMANDS: Commands = {"review": review, "override": override}
