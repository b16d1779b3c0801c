"""Commands that show, export, compare, check, import and repeat scorecards."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from membench.cli.bill import BillFile, assumptions_for, bill
from membench.cli.common import Commands, Source, plain, say, workspace
from membench.errors import InputError

if TYPE_CHECKING:
    from membench.reports.scorecard import Report

_MOST_DIFFERENCES = 50


def show(source: Source, bill_file: BillFile = None) -> None:
    """Print a whole scorecard: the brief, every table and the disclosure."""
    from membench.cli.tables import print_scorecard

    card = _open(source).card
    print_scorecard(card, assumptions_for(card, bill_file))


def export(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write it.")],
    kind: Annotated[
        str | None,
        Option(
            "--format", metavar="json|md|html|csv|hypotheses", help="By default, as the file's suffix says."
        ),
    ] = None,
    system: Annotated[str | None, Option(metavar="NAME", help="Whose hypotheses.")] = None,
    repeat: Annotated[int | None, Option(metavar="N", help="Which repeat's hypotheses, from 0.")] = None,
    bill_file: BillFile = None,
) -> None:
    """Write a scorecard to a file. CSV and hypotheses get their disclosure in a side file."""
    from membench.reports.render import exports

    by_suffix = {suffix: name for name, (suffix, _) in exports.FORMATS.items()}
    kind = kind or by_suffix.get(output.suffix.lower(), "json")
    report, assumptions = _open(source), None
    if kind in ("md", "html"):
        assumptions = assumptions_for(report.card, bill_file)
    elif bill_file:
        raise InputError("Only md and html hold a bill. For JSON, use `membench bill --json`.")
    for path in exports.export(report, kind, output, system=system, repeat=repeat, assumptions=assumptions):
        say(f"Wrote {path}")


def compare(
    sources: Annotated[list[str], Argument(metavar="RUN_OR_FILE...", help="Two or more runs or scorecards.")],
    save_scorecard: Annotated[
        Path | None, Option(metavar="FILE", help="Write the comparison as JSON.")
    ] = None,
) -> None:
    """Rank the systems of several runs together. Exit status 2 if their conditions differ."""
    from membench.cli.tables import print_results
    from membench.reports.compare.combine import combine, mismatches
    from membench.reports.compare.reproduction import reproductions
    from membench.reports.compare.sweep import SWEPT
    from membench.reports.render import exports

    if len(sources) < 2:
        raise InputError("Name two or more runs or scorecards. `membench show` prints a single one.")
    reports = [_open(source) for source in sources]
    differing = {mismatch.condition for mismatch in mismatches([report.card for report in reports])}
    if differing and differing <= set(SWEPT):
        say("To choose between settings of k or the context budget, give these to `membench sweep`.")
    combined = combine(reports)
    print_results(combined.card, published=True)
    for repeat in reproductions(reports):
        typer.echo(plain(repeat.sentence))
    if save_scorecard:
        exports.export(combined, "json", save_scorecard)
        say(f"Saved {save_scorecard}.")


def verify(file: Annotated[Path, Argument(metavar="FILE", help="A scorecard's JSON.")]) -> None:
    """Recompute a scorecard from its question rows, offline. Exit status 1 if anything differs."""
    from membench.reports.compare import verify as verification
    from membench.reports.data.scorecard_file import load_scorecard

    checked = verification.verify(load_scorecard(file))
    lines = checked.differences[:_MOST_DIFFERENCES]
    if more := len(checked.differences) - len(lines):
        lines.append(f"... and {more:,} more.")
    for line in (*lines, checked.summary):
        typer.echo(plain(line).replace("\n", " "))
    if not checked.ok:
        raise typer.Exit(1)
    typer.echo(verification.LIMITS)


def import_(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A scorecard's JSON.")] = None,
    remove: Annotated[str | None, Option(metavar="ID", help="Forget an imported scorecard.")] = None,
) -> None:
    """Keep somebody's scorecard for viewing and comparing, and print its id. Alone, list those kept."""
    from membench.cli.tables import print_table
    from membench.reports.compare.sources import import_scorecard
    from membench.reports.data.scorecard_file import read_document
    from membench.reports.render.sections import Table
    from membench.store.imported import delete_imported, list_imported

    _, db = workspace()
    if remove:
        delete_imported(db, remove)
        say(f"Removed {remove}.")
    if file:
        imported_id = import_scorecard(db, read_document(file), file.name)
        typer.echo(imported_id)
        say(f"See it in the dashboard, or with `membench show {imported_id}`.")
    if remove or file:
        return
    rows = [
        [each.id, each.name, f"{datetime.fromtimestamp(each.created_at):%Y-%m-%d %H:%M}"]
        for each in list_imported(db)
    ]
    if rows:
        print_table(Table("Imported scorecards", ["Id", "File", "Imported"], rows))
    else:
        say("No scorecard has been imported. Try: membench import FILE")


def repeat(
    source: Source,
    data: Annotated[str | None, Option(metavar="PATH", help="Your copy of the data.")] = None,
    adapters: Annotated[
        list[str] | None, Option("--adapter", metavar="SPEC", help="Run these instead of its systems.")
    ] = None,
    budget: Annotated[float | None, Option(metavar="USD", help="A hard cap on metered spending.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the command that it amounts to.")] = False,
    save_scorecard: Annotated[Path | None, Option(metavar="FILE", help="Write the new scorecard.")] = None,
) -> None:
    """Run a scorecard's experiment again, uncached. Commands and class files in it are never run."""
    from membench.cli.follow import cancelled_by_signals, check_writable, follow, say_destinations
    from membench.command_line import command_for
    from membench.engine.process.supervisor import estimate_run, start_run
    from membench.reports.compare.repeat import plan_repeat
    from membench.reports.names import renamer, short_names
    from membench.settings import load_settings
    from membench.spec import SystemSpec

    check_writable(save_scorecard)
    settings, own = load_settings(), [SystemSpec.parse(text) for text in adapters or ()]
    planned = plan_repeat(_open(source).card, settings, data=data, adapters=own)
    spec = planned.spec.changed(budget=budget)
    for note in planned.notes:
        typer.echo(f"Warning: {note}", err=True)
    if dry_run:
        typer.echo(plain(command_for(spec)))
        return
    say(command_for(spec))
    say_destinations(spec, settings)
    if spec.reader_model:
        with cancelled_by_signals(estimating := estimate_run(spec, settings)):
            estimate = estimating.result()
        say(renamer(short_names(estimate.systems))(estimate.summary))
    follow(start_run(spec, settings, expect_sha256=planned.sha256), None, save_scorecard)


def _open(source: str) -> "Report":
    from membench.reports.compare.sources import open_source

    return open_source(source)


COMMANDS: Commands = {
    "show": show,
    "bill": bill,
    "export": export,
    "compare": compare,
    "verify": verify,
    "import": import_,
    "repeat": repeat,
}
