"""The command that shows what each system stored."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from membench.cli.common import console, plain, print_json_list, say, warn, workspace
from membench.cli.options import (
    AsJson,
    RunId,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.reports.data.memories import Remembered
    from membench.store.database import Database
    from membench.store.listings import Listed
    from membench.store.tables import Run

_FEW_SOURCES = 4


def memories(
    reference: RunId,
    system: Annotated[str | None, Option(metavar="NAME", help="List this system's memories.")] = None,
    case: Annotated[str | None, Option(metavar="ID", help="List the memories of this conversation.")] = None,
    flagged: Annotated[
        bool, Option("--flagged", help="List only memories that look invented, repeated or lost.")
    ] = False,
    search: Annotated[str, Option(metavar="TEXT", help="List only the memories that hold this text.")] = "",
    as_json: AsJson = False,
) -> None:
    """Show what each system stored, and what it may have invented, repeated or lost."""
    from membench.reports.data.memories import SUSPICION, read_remembered
    from membench.store.listings import LIMITS
    from membench.store.runs import get_run

    _, db = workspace()
    run = get_run(db, reference)
    chosen = _chosen_listings(db, run, system, case)
    if not (system or case or flagged or search or as_json):
        _print_counts(db, run)
        return

    def people() -> Iterator["Remembered"]:
        for listings in chosen:
            remembered = read_remembered(db, run.id, listings)
            if remembered.cuts:
                warn(f"{remembered.case.id}: {' '.join(remembered.cuts)} {LIMITS}")
            yield remembered

    def rows(remembered: "Remembered", name: str) -> list[dict[str, Any]]:
        found = (row for row in remembered.rows(name) if search.casefold() in row["text"].casefold())
        return [row for row in found if row["flags"] or _doubted(row) or not flagged]

    if as_json:
        print_json_list(row for each in people() for name in each.listed for row in rows(each, name))
        return
    printed = False
    for remembered in people():
        lost = {} if search else _lost_answers(db, run, remembered)
        for name, listed in remembered.listed.items():
            if lines := [*map(memory_lines, rows(remembered, name)), *lost.get(name, ())]:
                repeat = f", repeat {listed.repeat + 1}" if run.spec_json["repeats"] > 1 else ""
                console().print(plain(f"{name}, {listed.case_id}{repeat}"), style="bold", soft_wrap=True)
                print(plain("\n".join(lines)), end="\n\n")
                printed = True
    say(SUSPICION if printed else "No memory matches.")


def _chosen_listings(
    db: "Database", run: "Run", system: str | None, case: str | None
) -> list[list["Listed"]]:
    from membench.reports.data.memories import NOTHING_KEPT, listings_by_case
    from membench.reports.names import short_names

    if not (by_case := listings_by_case(db, run)):
        raise InputError(NOTHING_KEPT)
    short = short_names(each.name for each in run.plan.systems)
    systems = {each.system: short[each.system] for listings in by_case.values() for each in listings}
    if system and system not in {*systems, *systems.values()}:
        raise InputError(f"The run has no listing by {system!r}. Choose from: {', '.join(systems.values())}.")
    contenders = [each.name for each in run.plan.systems if each.role == "contender"]
    if not system and (unlisted := [short[name] for name in contenders if name not in systems]):
        warn(
            f"There is no listing of what these systems stored, so they are left out: {', '.join(unlisted)}."
        )
    cases = list(dict.fromkeys(case_id for case_id, _ in by_case))
    if case and case not in cases:
        some = ", ".join(cases[:20]) + ", …" * (len(cases) > 20)
        raise InputError(f"The run has no listing of the conversation {case!r}. Choose from: {some}.")
    chosen = (
        [each for each in listings if not system or system in (each.system, short[each.system])]
        for (case_id, _), listings in by_case.items()
        if not case or case == case_id
    )
    return [listings for listings in chosen if listings]


def _print_counts(db: "Database", run: "Run") -> None:
    from membench.cli.tables import print_table
    from membench.reports.names import for_display
    from membench.reports.render.sections import stored
    from membench.reports.scorecard import build_scorecard

    print_table(stored(for_display(build_scorecard(db, run, questions=False))))
    say("To read the memories, add --flagged, --system NAME, --case ID or --search TEXT.")


def memory_lines(row: dict[str, Any]) -> str:
    lines = [f"{row['number']:>5}  {' '.join(row['text'].split())}  ({sources(row['source_ids'])})"]
    if row["unsaid"]:
        lines.append(f"Possibly unsupported: nobody seems to have said {', '.join(row['unsaid'])}.")
    if row["duplicate_of"]:
        lines.append(f"Possibly a duplicate of no. {row['duplicate_of']}.")
    if row["opinion"]:
        lines.append("\n           ".join(opinion_lines(row["opinion"])))
    return "\n       ? ".join(lines)


def opinion_lines(opinion: dict[str, Any]) -> list[str]:
    said = f"A model's opinion ({opinion['model']}): {opinion['title']}. {opinion['reason']}"
    quotes = (f"{quote['label']}: “{quote['text']}”" for quote in opinion["quotes"])
    return [" ".join(line.split()) for line in (said, *quotes)]


def _doubted(row: dict[str, Any]) -> bool:
    return bool(row["opinion"]) and row["opinion"]["finding"] in ("distorted", "unsupported")


def sources(ids: Sequence[str]) -> str:
    if len(ids) > _FEW_SOURCES:
        return f"from {ids[0]} to {ids[-1]}"
    return f"from {', '.join(ids)}" if ids else "no known source"


def _lost_answers(db: "Database", run: "Run", remembered: "Remembered") -> dict[str, list[str]]:
    from membench.reports.data.memories import answers_not_held

    return {
        system: [
            f"    ?  Possibly not held: {' '.join(each.gold.split())}  "
            f"({sources(each.evidence or each.evidence_sessions)}, asked by {each.id})"
            for each in questions
        ]
        for system, questions in answers_not_held(db, run.id, remembered).items()
    }
