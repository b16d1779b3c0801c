"""Imports a bundle as a stored run. It is staged in a scratch database, so a bad one changes nothing.

The run's stored spec names no system, model, option, price or file, so no command can act on one. What the
bundle states is kept in `RunPlan.imported`, only to be shown.
"""

import secrets
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_json
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session

from membench.benchmarks.reading.decoding import unreadable
from membench.benchmarks.registry import benchmark_names
from membench.errors import InputError, StoreError, describe
from membench.files import scratch_folder
from membench.reports.bundle.reading import Flaw, Reader
from membench.reports.bundle.records import KINDS, Header, Packed, Record
from membench.reports.render import markdown
from membench.reports.scorecard import Report
from membench.spec import RunSpec
from membench.store.database import Database
from membench.store.imported import Arrival, adopt_run
from membench.store.people import without_people_file
from membench.store.plan import Origin, RunPlan
from membench.store.runs import get_run
from membench.store.tables import Job, Run

UNCHECKED = " [The imported bundle says so. It was not checked.]"
_STAGED = "staged"
_BATCH_BYTES = 2_000_000
_HARMLESS_SETTINGS = {
    *("benchmark", "variant", "categories", "cases", "start", "max_cases", "limit", "seed"),
    *("k", "fill_context", "repeats", "resample", "until_settled", "margin"),
}
_ANSWER = (
    "r.run_id = x.run_id AND r.system = x.system AND r.repeat = x.repeat AND r.question_id = x.question_id"
)
_UNANSWERED = f"x WHERE NOT EXISTS (SELECT 1 FROM result r WHERE {_ANSWER} AND r.status = 'done')"
# Each query finds a flaw. ?1 is the number of systems, or null if the stopping rule left questions unasked.
_FLAWS = {
    "It has no results.": "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM result)",
    "A verdict is about no answer.": f"SELECT 1 FROM verdict {_UNANSWERED}",
    "A label is about no answer.": f"SELECT 1 FROM review {_UNANSWERED}",
    "A question lacks a system's result.": """
        SELECT 1 FROM result GROUP BY repeat, question_id HAVING count(*) != ?1
        UNION ALL SELECT 1 FROM question WHERE ?1 AND id NOT IN (SELECT question_id FROM result)
    """,
}


def is_bundle(path: Path) -> bool:
    """Say whether the file is gzipped, as a bundle is and no scorecard is."""
    try:
        with path.open("rb") as file:
            return path.is_file() and file.read(2) == b"\x1f\x8b"
    except OSError:
        return False


def import_file(db: Database, path: Path) -> Arrival:
    try:
        with path.open("rb") as file:
            return import_bundle(db, file, str(path))
    except OSError as error:
        raise unreadable(path, error) from None


def import_bundle(db: Database, file: IO[bytes], name: str) -> Arrival:
    """Import a bundle, which errors call `name`. A run that is here already is left as it is."""
    with scratch_folder(db.home) as folder, closing(Database(folder / "staged.db", scratch=True)) as staged:
        try:
            reader = Reader(file, name)
            run = _stage(staged, reader)
            _try_out(staged, run)
        except Flaw as flaw:
            raise InputError(f"{name} is not a valid bundle, so nothing was imported. {flaw}") from None
        return adopt_run(db, staged, run, first_hand=not reader.header.passed_on)


def _stage(staged: Database, reader: Reader) -> Run:
    header, spec = reader.header, reader.spec
    if spec.benchmark not in benchmark_names():
        raise Flaw("This release lacks its benchmark. Upgrade membench to open it.")
    run = Run(
        id=_STAGED,
        memories_of=_STAGED,
        **header.model_dump(include={"kind", "name", "note"}),
        spec_json=_inert(spec, header.plan).model_dump(mode="json"),
        plan_json={},
    )
    with staged.write() as session:
        session.add_all([Job(id=run.id, kind="run", state=header.state, stop_reason=header.stop_reason), run])
        session.flush()
        last_pass = _insert(session, reader.records())
        run.plan_json = _plan(header, spec, reader.sha256, last_pass).model_dump(mode="json")
    return get_run(staged, run.id)


def _inert(spec: RunSpec, plan: RunPlan) -> RunSpec:
    """Return a spec that names no system, model or file that a command could act on."""
    adapters = [{"adapter": "imported", "label": system.name} for system in plan.systems]
    return RunSpec(
        **spec.model_dump(include=_HARMLESS_SETTINGS), context_tokens=spec.context_size, adapters=adapters
    )


def _plan(header: Header, spec: RunSpec, sha256: str, last_pass: int) -> RunPlan:
    plan = header.plan
    plan.borrows_from = []
    plan.directory, plan.warnings = "", [*map(_theirs, plan.warnings)]
    plan.dataset.notes = [_theirs(without_people_file(note)) for note in plan.dataset.notes]
    for card in (card for cards in header.report_cards.values() for card in cards):
        card.summary, card.examples = _theirs(card.summary), []
    stated = {"id", "created_at", "unsettled_usd", "ingested_by", "audits", "report_cards"}
    plan.imported = Origin(
        **header.model_dump(mode="json", include=stated),
        spec=spec.model_dump(mode="json"),
        sha256=sha256,
        last_pass=last_pass,
    )
    return plan


def _theirs(text: str) -> str:
    """Mark a text as the bundle's own claim. The mark goes last, as some notes are known by their start."""
    return text.removesuffix(UNCHECKED) + UNCHECKED


def _insert(session: Session, records: Iterator[tuple[str, Record, int]]) -> int:
    """Insert the records in batches, and return the number of the last judging pass."""
    batch: list[dict[str, Any]] = []
    batch_kind, batch_bytes, last_pass = "", 0, 0

    def flush() -> None:
        try:
            if batch:
                session.connection().execute(insert(KINDS[batch_kind].table), batch)
        except IntegrityError:
            raise Flaw(f"It has the same {batch_kind} twice.") from None
        batch.clear()

    for kind, record, size in records:
        if kind != batch_kind or batch_bytes > _BATCH_BYTES:
            flush()
            batch_kind, batch_bytes = kind, 0
        batch.append(row := _row(kind, record))
        batch_bytes += size
        last_pass = max(last_pass, row.get("number", 0))
    flush()
    return last_pass


def _row(kind: str, record: Record) -> dict[str, Any]:
    """Turn a record into a table row. A pass gets no `check_key`, so its check vouches for no other."""
    if isinstance(record, Packed):
        return {"run_id": _STAGED, "key": record.key, "data": record.packed}
    row: dict[str, Any] = vars(record) | record.model_dump(exclude_unset=True) | {"run_id": _STAGED}
    if row.get("data") is not None:
        row["data"] = zlib.compress(to_json(row["data"]), 1)
    if row.get("judge_check"):
        row["judge_check"]["summary"] = _theirs(row["judge_check"]["summary"])
    if kind == "opinion":  # So it never stands in for one that is asked for here.
        row |= {"request_key": "", "reason": _theirs(row["reason"])}
    if kind == "ingestion":  # It was made elsewhere, so there is nothing here to reopen or remove.
        row |= {"namespace": f"imported-{secrets.token_hex(12)}", "remote": True, "removed": True}
        row |= {"state": {}, "warnings": [*map(_theirs, row["warnings"])]}
    return row


def _try_out(staged: Database, run: Run) -> None:
    """Raise `Flaw` unless the staged run's records fit together and give a whole scorecard."""
    systems = None if run.plan.race else len(run.plan.systems)
    for flaw, query in _FLAWS.items():
        if staged.rows(f"{query} LIMIT 1", [systems] * ("?1" in query)):
            raise Flaw(flaw)
    try:
        markdown.render(Report.of_run(staged, run).card, None, stored=True)
    except StoreError:
        raise
    except Exception as error:
        raise Flaw(f"Its records give no scorecard ({describe(error)[:300]}).") from None
