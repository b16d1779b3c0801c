"""The command that lists a run's failed questions, and shows one in full."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from membench.cli.common import console, plain, print_json_list, say, warn, workspace
from membench.cli.memories import memory_lines, opinion_lines, sources
from membench.cli.options import (
    RunId,
)
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.reports.data.memories import Remembered
    from membench.reports.scorecard import Report
    from membench.store.database import Database
    from membench.store.results import ResultDetail
    from membench.store.tables import QuestionRow, Run

Row = dict[str, Any]  # One of a scorecard's question rows.
_LISTED_LETTERS = 100
_SHOWN_LETTERS = 400
_MOST_HITS = 10  # Besides those from the evidence, and leaks.
_MOST_MEMORIES = 10


def questions(
    reference: RunId,
    system: Annotated[str | None, Option(metavar="NAME", help="List only this system's results.")] = None,
    outcome: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="List only this outcome: correct, wrong, error, unjudged, pending, cannot_tell or all. "
            "[default: every failure]",
        ),
    ] = None,
    cause: Annotated[
        str | None, Option(metavar="NAME", help="List only failures with this cause, such as not_retrieved.")
    ] = None,
    question_id: Annotated[
        str | None,
        Option("--id", metavar="ID", help="Show this question with its gold, hits, memories and cause."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON, with every hit.")] = False,
) -> None:
    """List a run's failed questions with their causes, or show one in full."""
    from membench.reports.analysis.doubts import unsound_verdicts
    from membench.reports.render.outcomes import as_stored
    from membench.reports.scorecard import Report
    from membench.store.results import get_question
    from membench.store.runs import get_run

    _, db = workspace()
    run = get_run(db, reference)
    asked = get_question(db, run.id, question_id) if question_id else None
    if question_id and asked is None:
        raise InputError(
            f"Run {run.id} has no question {question_id!r}. "
            f"`membench questions {run.id} --outcome all` lists them."
        )
    report = Report.of_run(db, run)
    rows = _chosen_rows(report, system, outcome or ("all" if asked else None), cause, question_id)
    warn(*unsound_verdicts(report.card))
    if as_json:
        print_json_list(
            as_stored(row) | {"hits": detail.hits} for row, detail in _with_details(db, run, rows)
        )
    elif not (found := list(rows)):
        say("No result matches." if outcome or cause or asked else "No question has failed.")
    elif asked:
        _print_question(db, run, report, asked, found)
    else:
        _print_list(db, report, found)


def _chosen_rows(
    report: "Report", system: str | None, outcome: str | None, cause: str | None, question_id: str | None
) -> Iterator[Row]:
    import numpy as np

    from membench.outcomes.columns import ERROR, UNJUDGED, WRONG
    from membench.reports.analysis.causes import CAUSES, classify
    from membench.reports.names import short_names
    from membench.reports.render.outcomes import KEYLESS_WORDS, SHOWN_OUTCOMES, shown_outcomes, shown_results

    recorded, outcomes = report.rows.recorded, shown_outcomes(report.rows)
    kept = (
        np.ones(len(recorded), dtype=bool)
        if outcome or cause
        else np.isin(outcomes, (WRONG, ERROR, UNJUDGED))
    )
    if outcome and outcome != "all":
        outcome = {word: name for name, word in KEYLESS_WORDS.items()}.get(outcome, outcome)
        kept &= outcomes == _place("outcome", outcome, [*SHOWN_OUTCOMES, "all"])
    if cause == "leak":  # A judge may accept an answer that was read from a leak.
        kept &= report.rows.leaked
    elif cause:
        kept &= classify(report.rows) == _place("cause", cause, list(CAUSES))
    if system:
        short = short_names(each.name for each in recorded.systems)
        kept &= recorded["system"] == _place("system", short.get(system, system), list(short.values()))
    if question_id:
        kept &= np.array([each.id == question_id for each in recorded.questions])[recorded["question"]]
    return shown_results(report, np.flatnonzero(kept))


def _place(what: str, name: str, names: list[str]) -> int:
    if name not in names:
        raise InputError(f"There is no {what} {name!r}. Choose from: {', '.join(names)}.")
    return names.index(name)


def _with_details(db: "Database", run: "Run", rows: Iterable[Row]) -> Iterator[tuple[Row, "ResultDetail"]]:
    """Yield each row, with a model's opinion added, beside everything that is stored about it."""
    from membench.store.changes import ResultKey
    from membench.store.opinions import as_json, opinion_on_failure
    from membench.store.results import get_detail

    for row in rows:
        key = ResultKey(run.id, row["system"], row["repeat"], row["id"])
        if detail := get_detail(db, key):
            yield row | {"opinion": as_json(opinion_on_failure(db, key))}, detail


def _names(report: "Report", row: Row) -> tuple[str, str]:
    """The row's system and outcome, as they are shown."""
    from membench.reports.names import short_names
    from membench.reports.render.outcomes import outcome_word

    system = short_names(each.name for each in report.card.systems)[row["system"]]
    repeat = f", repeat {row['repeat'] + 1}" if report.rows.recorded["repeat"].any() else ""
    return system + repeat, outcome_word(row["outcome"], judged=report.card.judged)


def _print_list(db: "Database", report: "Report", rows: list[Row]) -> None:
    from membench.cli.tables import print_table
    from membench.reports.render.sections import Table
    from membench.store.opinions import list_opinions, title_of

    cells = [
        [row["id"], *_names(report, row), row.get("cause", ""), _line(row["question"], _LISTED_LETTERS)]
        for row in rows
    ]
    causes = Counter(row["cause"] for row in rows if "cause" in row).most_common()
    notes = [f"Causes: {', '.join(f'{name} {count:,}' for name, count in causes)}."] if causes else []
    run_id = report.card.run.id
    columns = ["Id", "System", "Outcome", "Cause", "Question"]
    if opinions := list_opinions(db, run_id, kind="failure"):
        findings = {(each.system, each.repeat, each.subject): title_of(each.finding) for each in opinions}
        columns.append("A model's opinion")
        for row, line in zip(rows, cells, strict=True):
            line.append(findings.get((row["system"], row["repeat"], row["id"]), ""))
    print_table(Table(f"Run {run_id}", columns, cells, notes))
    say(f"To see one in full: membench questions {run_id} --id ID")


def _print_question(
    db: "Database", run: "Run", report: "Report", asked: "QuestionRow", rows: list[Row]
) -> None:
    from membench.jobs.log import log_path
    from membench.reports.data.memories import listings_by_case, read_remembered

    _print_block(f"{asked.id} ({asked.category}, {asked.case_id})", _question_lines(asked))
    listings, log = listings_by_case(db, run), log_path(db.home, run.id)
    for row, detail in _with_details(db, run, rows):
        lines = list(_result_lines(row, detail))
        if row.get("error") and log.exists():
            lines.append(f"The log has the whole error: {log}")
        own = [
            each for each in listings.get((row["case"], row["repeat"]), ()) if each.system == row["system"]
        ]
        if own:
            lines += _stored_lines(read_remembered(db, run.id, own), row["system"], asked)
        _print_block(": ".join(_names(report, row)), lines)


def _question_lines(asked: "QuestionRow") -> list[str]:
    lines = [f"Question: {_line(asked.text, None)}", f"Gold: {_line(asked.gold, None)}"]
    if asked.record.get("unanswerable"):
        lines.append("The history does not answer this, so the right reply is to decline.")
    if asked.erratum:
        lines.append(f"Known bad gold: {_line(asked.erratum, None)}")
    said = [
        f"  {turn['id']}  {(turn['date'] or 'undated')[:10]}  {turn['speaker']}: {_line(turn['text'], None)}"
        for turn in asked.excerpt
        if turn["gold"]
    ]
    return [*lines, "Evidence:", *said] if said else lines


def _result_lines(row: Row, detail: "ResultDetail") -> Iterator[str]:
    from membench.reports.analysis.causes import cause
    from membench.reports.wording import counted

    if row["answer"] is not None:
        yield f"Answer: {_line(row['answer'], None)}"
    if row.get("error"):
        yield f"Failed to {row.get('error_phase') or 'answer'}: {_line(row['error'], None)}"
    if name := row.get("cause"):
        yield f"Cause: {cause(name).title}. {cause(name).rule}"
    if opinion := row["opinion"]:
        yield "\n  ".join(opinion_lines(opinion))
    if not detail.result.hits_key:
        return
    yield f"Retrieved {counted(len(detail.hits), 'hit')} (* is from the evidence):"
    ranked = detail.hits_worth_showing(_MOST_HITS)
    for rank, hit in ranked:
        unseen = (
            "; leaked from another conversation" if hit.get("leak") else "; not shown" if hit["cut"] else ""
        )
        mark = "*" if hit["gold"] else " "
        yield f"{rank:>5}{mark} {_line(hit['text'])}  ({sources(hit['source_ids'])}{unseen})"
    if left := len(detail.hits) - len(ranked):
        yield f"       --json has the other {left:,}."


def _stored_lines(remembered: "Remembered", system: str, asked: "QuestionRow") -> list[str]:
    from membench.store.results import as_question

    listed = remembered.listed[system]
    if listed.verbatim:
        return ["Stored: every turn, word for word."]
    places, rows = remembered.about(system, as_question(asked)), list(remembered.rows(system))
    shown = [rows[at] | {"text": _line(rows[at]["text"])} for at in places[:_MOST_MEMORIES]]
    heading = f"Stored: {listed.memories:,}, of which {len(shown)} nearest to the evidence and the question"
    return [heading + (":" if shown else "."), *map(memory_lines, shown), *remembered.cuts]


def _print_block(heading: str, lines: list[str]) -> None:
    console().print(plain(heading), style="bold", soft_wrap=True)
    print(plain("\n".join(lines)), end="\n\n")


def _line(text: str, most: int | None = _SHOWN_LETTERS) -> str:
    text = " ".join(text.split())
    return f"{text[:most]}…" if most and len(text) > most else text
