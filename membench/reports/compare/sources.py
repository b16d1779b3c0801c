"""Opens a report by what the user calls it: a run, an imported scorecard or a file."""

import os
from pathlib import Path

from membench import __version__
from membench.errors import InputError
from membench.reports.analysis.figures import analyse
from membench.reports.compare import legacy
from membench.reports.compare.conditions import UNVERIFIED
from membench.reports.compare.sweep import own_sweep
from membench.reports.data.scorecard_file import flaws, parse_scorecard, read_document
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.settings import load_settings
from membench.store.database import Database, open_database
from membench.store.imported import read_imported, save_imported
from membench.store.runs import get_run, list_runs

FAILS_VERIFICATION = "This scorecard fails verification, so its figures cannot be trusted."


def open_source(source: str | os.PathLike[str] | Scorecard) -> Report:
    """Whatever a command or the Python API is given. Only an id opens the database."""
    if isinstance(source, Scorecard):
        return _checked(source.model_copy(deep=True), source.run.name or source.run.id)
    if isinstance(source, str) and source.isalnum() and (source == "latest" or not os.path.isfile(source)):  # noqa: PTH113 - never raises.
        return open_report(open_database(load_settings().database), source)
    return report_of_document(read_document(Path(source)), os.fspath(source))


def stored_sweep(report: Report) -> list[Report]:
    """The report, and the stored runs that queried the same memories at other settings."""
    db, run = open_database(load_settings().database), report.card.run
    sharing = [each for each in list_runs(db) if each.memories_of == (run.ingested_by or run.id)]
    return own_sweep(report, [Report.of_run(db, each) for each in sharing if each.id != run.id])


def open_report(db: Database, reference: str) -> Report:
    """`reference` is a run's id, "latest" or an imported scorecard's id. It is never read as a path."""
    document = read_imported(db, reference)
    if document is None:
        return Report.of_run(db, get_run(db, reference))
    return report_of_document(document, reference)


def report_of_document(data: bytes, name: str) -> Report:
    """The figures as the document states them, or as its rows give them if it fails verification."""
    return _checked(parse_scorecard(data, name), name)


def _checked(card: Scorecard, name: str) -> Report:
    from membench.reports.compare.verify import verify  # A stored run needs none of it.

    if flaw := next(flaws(card), None):
        raise InputError(f"{name} is not a valid scorecard. {flaw}.")
    checked = verify(card)
    if not checked.ok:
        return _recomputed(card, checked.differences[0].partition(": ")[0])
    report = legacy.as_written(card)
    if card.written_by != __version__:
        fresh = analyse(report.card, report.rows)
        _reword(report.card, fresh)
        if report.rows.recorded.legacy_rules:
            return _with_corrections(report)
        # A field that such a file leaves out passes verification, and could hide a leak or a failure.
        report.card.systems, report.card.headline = fresh.systems, fresh.headline
        report.card.comparisons = fresh.comparisons
    return report


def _recomputed(card: Scorecard, first_difference: str) -> Report:
    """No figure or sentence of the file is kept that its rows can give, and no cost that it contradicts."""
    from membench.reports.compare.cross_checks import cost_contradictions

    disputed = {name for name, _ in cost_contradictions(card)}
    unknown: dict[str, object] = {"cost_usd": None, "list_cost_usd": None, "usage": {}}
    card.systems = [
        each.model_copy(update=unknown) if each.name in disputed else each for each in card.systems
    ]
    card.disclosure.narrowed = list(dict.fromkeys([UNVERIFIED, *card.disclosure.narrowed]))
    report = Report.of_scorecard(card)
    fresh = analyse(report.card, report.rows)
    fresh.headline.sentence = f"Do not rely on this: the file fails verification. {fresh.headline.sentence}"
    fresh.warnings.insert(0, f"{FAILS_VERIFICATION} The first difference is in {first_difference}.")
    return Report(fresh, report.rows, report.texts)


def _with_corrections(report: Report) -> Report:
    """An overturned leader or winner is never shown, so claiming to be old gains a file nothing."""
    current = legacy.under_current_rules(report)
    was, now = report.card.headline, current.card.headline
    if (was.ranking, was.winner, report.card.run.scored) != (
        now.ranking,
        now.winner,
        current.card.run.scored,
    ):
        return current
    report.card.warnings = list(dict.fromkeys([*legacy.rule_changes(current.card), *report.card.warnings]))
    return report


def _reword(card: Scorecard, fresh: Scorecard) -> None:
    """Another version's sentences cannot be verified, so this version's own are shown."""
    card.headline.sentence, card.coverage_reasons = fresh.headline.sentence, fresh.coverage_reasons
    card.published = fresh.published
    card.warnings = list(dict.fromkeys([*fresh.warnings, *card.warnings]))
    if card.without_errata and fresh.without_errata:
        card.without_errata.sentence = fresh.without_errata.sentence


def import_scorecard(db: Database, data: bytes, name: str) -> str:
    """Keep a scorecard for viewing and comparing, and return its id."""
    report_of_document(data, name)
    return save_imported(db, name, data)
