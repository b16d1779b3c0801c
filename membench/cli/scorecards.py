"""Commands that show, export, compare, check, import and repeat scorecards."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from membench.cli.bill import BillFile, assumptions_for
from membench.cli.common import plain, say, warn, workspace
from membench.cli.options import (
    Budget,
    DryRun,
    ModelOptions,
    Prices,
    SaveScorecard,
    Source,
    read_spending,
)
from membench.cli.outputs import check_output
from membench.errors import InputError

if TYPE_CHECKING:
    pass


def show(source: Source, bill_file: BillFile = None) -> None:
    """Print a run's scorecard: the verdict, every table and how the run was made."""
    from membench.cli.tables import print_scorecard
    from membench.reports.compare.sources import open_source

    report = open_source(source)
    print_scorecard(report.card, assumptions_for(report.card, bill_file), stored=report.stored)


def export(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    kind: Annotated[
        str | None,
        Option(
            "--format",
            metavar="json|md|html|csv|hypotheses|bundle",
            help="The format. [default: by the file's suffix, or json]",
        ),
    ] = None,
    system: Annotated[
        str | None, Option(metavar="NAME", help="For hypotheses, the system whose answers to write.")
    ] = None,
    repeat: Annotated[
        int | None, Option(metavar="N", help="For hypotheses, the repeat to write, counted from 0.")
    ] = None,
    bill_file: BillFile = None,
) -> None:
    """Write a scorecard to a file, or a whole run as a bundle that others can import.

    CSV and hypotheses get a second file, which says how the run was made.
    """
    from membench.reports.bundle.records import SUFFIX
    from membench.reports.compare.sources import open_source
    from membench.reports.render import exports

    by_suffix = {suffix: name for name, (suffix, _) in exports.FORMATS.items()} | {SUFFIX: "bundle"}
    kind = kind or by_suffix.get(output.suffix.lower(), "json")
    if kind == "bundle":
        if system is not None or repeat is not None or bill_file:
            raise InputError("A bundle holds the whole run and no bill, so it takes only --output.")
        _export_bundle(source, output)
        return
    report, assumptions = open_source(source), None
    if kind in ("md", "html"):
        assumptions = assumptions_for(report.card, bill_file)
    elif bill_file:
        raise InputError("Only md and html hold a bill. For JSON, use `membench bill --json`.")
    if kind == "html":
        say(
            "The report quotes failed questions, with their evidence, hits and answers. Markdown quotes none."
        )
    for path in exports.export(report, kind, output, system=system, repeat=repeat, assumptions=assumptions):
        say(f"Wrote {path}")


def _export_bundle(source: str, output: Path) -> None:
    from membench.reports.bundle.writing import contents, export_bundle, require_stopped
    from membench.store.runs import get_run

    settings, db = workspace()
    if not source.isalnum() or source.startswith("i"):
        raise InputError("A bundle is made from a stored run, since a scorecard has no hits or memories.")
    run = get_run(db, source)
    require_stopped(run)
    for sentence in contents(db, run):
        say(sentence)
    export_bundle(db, run, output, settings.secrets())
    say(f"Wrote {output}. Whoever you send it to opens it with `membench import`.")


def compare(
    sources: Annotated[list[str], Argument(metavar="RUN_OR_FILE...", help="Two or more runs or scorecards.")],
    save_scorecard: SaveScorecard = None,
    common_questions: Annotated[
        bool, Option("--common-questions", help="Rank them on only the questions that all were asked.")
    ] = False,
) -> None:
    """Rank the systems of several runs together. Exit status 2 if their conditions differ."""
    from membench.cli.tables import print_results
    from membench.reports.compare.combine import combine, on_common_questions
    from membench.reports.compare.conditions import mismatches
    from membench.reports.compare.leaderboard import leaderboard
    from membench.reports.compare.reproduction import reproductions
    from membench.reports.compare.sources import open_source
    from membench.reports.compare.sweep import SWEPT
    from membench.reports.render import exports

    if len(sources) < 2:
        raise InputError("Name two or more runs or scorecards. `membench show` prints a single one.")
    reports = [open_source(source) for source in sources]
    differing = {mismatch.condition for mismatch in mismatches([report.card for report in reports])}
    if differing and differing <= set(SWEPT):
        say("To choose between settings of k or the context budget, give these to `membench sweep`.")
    # Runs of two sizes often share a system, which must not tie with itself.
    combined = leaderboard(on_common_questions(reports)) if common_questions else combine(reports)
    print_results(combined.card, published=True)
    for repeat in reproductions(reports):
        typer.echo(plain(repeat.sentence))
    if save_scorecard:
        exports.export(combined, "json", save_scorecard)
        say(f"Saved {save_scorecard}.")


def verify(file: Annotated[Path, Argument(metavar="FILE", help="A scorecard's JSON file.")]) -> None:
    """Recompute a scorecard from its question rows, offline. Exit status 1 if it is not consistent."""
    from membench.reports.compare import verify as verification
    from membench.reports.data.scorecard_file import load_scorecard

    checked = verification.verify(load_scorecard(file))
    for line in (*checked.lines, checked.summary):
        typer.echo(plain(line).replace("\n", " "))
    if not checked.ok:
        raise typer.Exit(1)
    typer.echo(verification.LIMITS)


def import_(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A bundle, or a scorecard's JSON file.")
    ] = None,
    remove: Annotated[
        str | None, Option(metavar="ID", help="Remove the imported scorecard with this id.")
    ] = None,
    example: Annotated[
        bool, Option("--example", help="Import the recorded example: judged answers to read, with no key.")
    ] = False,
) -> None:
    """Import a bundle or a scorecard, and print its id. With no file, list the imported scorecards."""
    from membench.cli.tables import print_table
    from membench.reports.bundle.example import FIRST_QUESTION, import_example
    from membench.reports.bundle.importing import import_file, is_bundle
    from membench.reports.compare.sources import import_scorecard
    from membench.reports.data.scorecard_file import read_document
    from membench.reports.render.sections import Table
    from membench.store.imported import delete_imported, list_imported

    if example and file:
        raise InputError("Give a file or --example, not both.")
    _, db = workspace()
    if example:
        run_id = import_example(db).run_id
        typer.echo(run_id)
        say("This is a recording with model-written replies. It ranks nothing, and `latest` never means it.")
        say(f"Read a judged failure with `membench questions {run_id} --id '{FIRST_QUESTION}'`.")
    if remove:
        delete_imported(db, remove)
        say(f"Removed {remove}.")
    if file and is_bundle(file):
        run_id, is_new = import_file(db, file)
        typer.echo(run_id)
        already = "" if is_new else "This run is here already, and was left as it is. "
        say(f"{already}See it in the dashboard, or with `membench show {run_id}`.")
    elif file:
        imported_id = import_scorecard(db, read_document(file), file.name)
        typer.echo(imported_id)
        say(f"See it in the dashboard, or with `membench show {imported_id}`.")
    if remove or file or example:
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
    data: Annotated[
        str | None, Option(metavar="PATH", help="Your copy of the data that the run used.")
    ] = None,
    adapters: Annotated[
        list[str] | None,
        Option("--adapter", metavar="SPEC", help="A system to run instead of the scorecard's. Repeatable."),
    ] = None,
    budget: Budget = None,
    prices: Prices = None,
    model_options: ModelOptions = None,
    dry_run: DryRun = False,
    save_scorecard: SaveScorecard = None,
) -> None:
    """Run a scorecard's experiment again, with no cache. Commands and class files in it are never run."""
    from membench.cli.estimates import print_estimate
    from membench.cli.follow import follow, result_of, say_destinations
    from membench.command_line import command_for
    from membench.engine.launching import estimate_run, start_run
    from membench.reports.compare.repeat import as_original, plan_repeat
    from membench.reports.compare.sources import keep_source, open_source
    from membench.reports.names import renamer, short_names
    from membench.settings import load_settings
    from membench.spec import SystemSpec

    settings, own = load_settings(), [SystemSpec.parse(text) for text in adapters or ()]
    terms = read_spending(budget, prices, model_options).given()
    card = open_source(source).card
    planned = plan_repeat(card, settings, data=data, adapters=own, **terms)
    spec = planned.spec
    check_output(save_scorecard, spec.model_dump())
    warn(*planned.notes)
    if dry_run:
        typer.echo(plain(command_for(spec)))
        print_estimate(result_of(estimate_run(spec, settings, repeating=True)))
        return
    say(command_for(spec))
    say_destinations(spec, settings)
    if spec.reader_model:
        estimate = result_of(estimate_run(spec, settings, repeating=True))
        say(renamer(short_names(estimate.systems))(estimate.summary))
    original = as_original(card, keep_source(workspace()[1], source))
    follow(start_run(spec, settings, original=original), save_scorecard)
