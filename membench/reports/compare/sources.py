"""Opens a report by what the user calls it: a run, an imported scorecard or a file."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from membench.errors import InputError
from membench.reports.compare import releases
from membench.reports.compare.conditions import UNVERIFIED
from membench.reports.compare.reproduction import with_reproductions
from membench.reports.compare.sweep import own_sweep
from membench.reports.data.scorecard_file import flaws, parse_scorecard, read_document
from membench.reports.model import Scorecard
from membench.reports.scorecard import Report
from membench.reports.wording import listed
from membench.settings import load_settings
from membench.store.database import Database, open_database
from membench.store.imported import list_imported, read_imported, save_imported
from membench.store.runs import get_run, list_runs

FAILS_VERIFICATION = "This scorecard fails verification, so its figures cannot be trusted."
_CLAIMED = "The file says, unchecked: "
# What a reader calls the parts of a scorecard, by how their paths begin.
_PARTS = {
    "headline": "the headline",
    "systems": "the systems' figures",
    "comparisons": "the comparisons",
    "control_comparisons": "the comparisons",
    "passes": "the judging passes",
    "run.pass": "the judging passes",
    "coverage": "the coverage",
    "disclosure.race": "the decisions to stop early",
    "questions": "the results of single questions",
}


def open_source(source: str | os.PathLike[str] | Scorecard) -> Report:
    """Open a run's id, a file or a `Scorecard` as a report. Only an id opens the database."""
    if isinstance(source, Scorecard):
        return _checked(source.model_copy(deep=True), source.run.name or source.run.id)
    if isinstance(source, str) and _is_id(source):
        return open_report(open_database(load_settings().database), source)
    return report_of_document(read_document(Path(source)), os.fspath(source))


def stored_sweep(report: Report) -> list[Report]:
    """Return the report, and the stored runs that searched the same memories at other settings."""
    db, run = open_database(load_settings().database), report.card.run
    sharing = [each for each in list_runs(db) if each.memories_of == (run.ingested_by or run.id)]
    others = [Report.of_run(db, each) for each in sharing if each.id != run.id]
    matching = own_sweep(report, others)
    return matching if len(matching) > 1 else [report, *others]  # Then the refusal names what differs.


def open_report(db: Database, reference: str) -> Report:
    """Open a run's id, "latest" or an imported scorecard's id. It is never read as a path."""
    report = _stored_report(db, reference)
    if not (report.stored and (others := relatives(db, report.card.run.id))):
        return report
    return with_reproductions(report, *(_stored_report(db, each) for each in others))


def relatives(db: Database, run_id: str) -> list[str]:
    """List the ids under which a run's original and its finished repeats are stored here."""
    runs = list_runs(db)
    repeats = {
        run.id: original
        for run in runs
        if (original := run.plan_json.get("repeat_of")) and run.state == "finished" and not run.imported
    }
    found = [each for each, original in repeats.items() if original["id"] == run_id]
    source = repeats[run_id]["source"] if run_id in repeats else None
    if source and source in [run.id for run in runs] + [each.id for each in list_imported(db)]:
        found.insert(0, source)
    return found


def _stored_report(db: Database, reference: str) -> Report:
    document = read_imported(db, reference)
    if document is None:
        return Report.of_run(db, get_run(db, reference))
    return report_of_document(document, reference)


def report_of_document(data: bytes, name: str) -> Report:
    """Verify a scorecard file and recompute its figures. Its unchecked claims are marked as such."""
    return _checked(parse_scorecard(data, name), name)


def _checked(card: Scorecard, name: str) -> Report:
    from membench.reports.compare.verify import UNCHECKED, verify  # A stored run needs none of it.

    if flaw := next(flaws(card), None):
        raise InputError(f"{name} is not a valid scorecard. {flaw}.")
    checked = verify(card)
    for claim in card.reproductions:
        claim.result, claim.sentence = "not_verified", _CLAIMED + claim.sentence.removeprefix(_CLAIMED)
    if checked.ok:
        report = Report.of_scorecard(releases.with_todays_costs(card)).recomputed()
        _keep_unknown_fields(card, report.card)
    else:
        report = _unverified(card, checked.differences[0].partition(": ")[0])
    fresh = report.card
    quoted = {*card.disclosure.notes, *card.disclosure.dataset.notes}
    reported = tuple(f": {text}" for system in card.systems for text in system.warnings)
    # Some warnings, such as those about comparing runs, cannot be told from the rows.
    stated = [text.removeprefix(UNCHECKED) for text in card.warnings if checked.ok]
    fresh.warnings = [
        *_about_changes(card, fresh, checked.changes if checked.ok else []),
        *(UNCHECKED + text if text in quoted or text.endswith(reported) else text for text in fresh.warnings),
        *(UNCHECKED + text for text in stated if text not in fresh.warnings),
    ]
    return report


def _keep_unknown_fields(stated: object, fresh: object) -> None:
    """Copy into the recomputed figures the fields that only another release knows, so that none is lost."""
    if stated is fresh:
        return
    if isinstance(stated, BaseModel) and isinstance(fresh, BaseModel):
        if fresh.model_extra is not None:
            fresh.model_extra.update(stated.model_extra or {})
        _keep_unknown_fields(vars(stated), vars(fresh))
    elif isinstance(stated, dict) and isinstance(fresh, dict):
        for name in stated.keys() & fresh.keys():
            _keep_unknown_fields(stated[name], fresh[name])
    elif isinstance(stated, list) and isinstance(fresh, list) and len(stated) == len(fresh):
        for pair in zip(stated, fresh, strict=True):
            _keep_unknown_fields(*pair)


def _about_changes(stated: Scorecard, fresh: Scorecard, changes: list[str]) -> Iterator[str]:
    """Yield one warning that says where an earlier release stated other figures than those shown."""
    if not changes:
        return
    where = listed(list(dict.fromkeys(map(_part, changes))))
    text = f"{releases.RECOMPUTED} The recomputed ones are shown. They differ in {where}."
    if (was := stated.headline.winner) != (now := fresh.headline.winner):
        text += f" It states that {was or 'no system'} wins, but by today's rules {now or 'no system'} does."
    yield f"{text} Verifying the file shows the values."


def _part(change: str) -> str:
    return next((title for path, title in _PARTS.items() if change.startswith(path)), "other figures")


def _unverified(card: Scorecard, first_difference: str) -> Report:
    """Recompute a file that fails verification, drop the costs that it contradicts, and stamp it."""
    from membench.reports.compare.cross_checks import cost_contradictions

    disputed = {name for name, _ in cost_contradictions(card)}
    unknown: dict[str, object] = {"cost_usd": None, "list_cost_usd": None, "usage": {}}
    card.systems = [
        each.model_copy(update=unknown) if each.name in disputed else each for each in card.systems
    ]
    card.disclosure.narrowed = list(dict.fromkeys([UNVERIFIED, *card.disclosure.narrowed]))
    report = Report.of_scorecard(card).recomputed()
    fresh = report.card
    fresh.headline.sentence = f"Do not rely on this: the file fails verification. {fresh.headline.sentence}"
    fresh.warnings.insert(0, f"{FAILS_VERIFICATION} The first difference is in {first_difference}.")
    return report


def import_scorecard(db: Database, data: bytes, name: str) -> str:
    """Keep a scorecard for viewing and comparing, and return its id."""
    report_of_document(data, name)
    return save_imported(db, name, data)


def keep_source(db: Database, source: str) -> str:
    """Return the id under which a run or a scorecard is stored here. A file is imported for that."""
    if _is_id(source):
        return get_run(db, source).id if source == "latest" else source
    return import_scorecard(db, read_document(Path(source)), Path(source).name)


def _is_id(source: str) -> bool:
    return source.isalnum() and (source == "latest" or not os.path.isfile(source))  # noqa: PTH113 - never raises.
