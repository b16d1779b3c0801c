"""Writes a stored run as a bundle, a record at a time, and says beforehand what it will hold."""

import gzip
import hashlib
import io
import json
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from pydantic_core import to_json
from sqlalchemy import Connection, Select, select

from membench import __version__
from membench.benchmarks.reading.unpacking import Allowance
from membench.errors import InputError
from membench.files import replacing
from membench.redaction import Scrubber
from membench.reports.bundle.records import BLOBS, FORMAT, KINDS, MOST_LINE_BYTES
from membench.reports.header import cited_audits, cited_cards, disclosed_spec, folder_hider
from membench.reports.wording import counted
from membench.store.database import Database
from membench.store.jobs import ACTIVE
from membench.store.people import without_people_file
from membench.store.results import list_passes
from membench.store.tables import Blob, Memory, Result, Run, UsageRow

# Sizes of a run's hits, contexts and traces, as stored.
_PACKED_TIGHTLY_BYTES = 2_000_000  # Beyond it, they are packed for speed.
_PACKED_ANEW_BYTES = 100_000_000  # Beyond it, they are copied as they are.
# Fields that membench or a system wrote, and that may name a folder. The data's own text is never changed.
_MAY_NAME_FOLDERS = ("error", "warnings", "model", "endpoint", "judge_json", "judge_check", "discarded")
_VERBATIM = ("prompt", "reader_prompts", "item", "reply")
_NOT_STRICT_JSON = (b"\\ud", b"NaN", b"Infinity")
_COUNTS = """
SELECT (SELECT count(*) FROM question WHERE run_id = ?1),
       (SELECT count(data) FROM conversation WHERE run_id = ?1),
       (SELECT total(memories) FROM listing WHERE run_id = ?1 AND (verbatim OR data IS NOT NULL)),
       (SELECT count(*) FROM question WHERE run_id = ?1 AND note != '')
       + (SELECT count(*) FROM review WHERE run_id = ?1 AND note != '')
"""


def contents(db: Database, run: Run) -> list[str]:
    """Say what private text and licensed data a bundle will hold, for showing before it is written."""
    questions, conversations, memories, notes = map(int, db.rows(_COUNTS, [run.id])[0])
    dataset = run.plan.dataset
    return [
        f"The bundle holds text, unencrypted: {counted(questions, 'question')} with their gold answers and "
        f"evidence, {counted(conversations, 'whole conversation')}, {memories:,} stored memories, "
        f"{counted(notes + bool(run.note), 'note')} of yours, and every hit, prompt, answer and verdict.",
        f"That text comes from the data set {dataset.name} (licence: {dataset.licence.rstrip('.')}). "
        "Give the bundle only to people who may read that data.",
        "It holds no key, no folder of this machine, and no list of who is who in redacted logs.",
    ]


def export_bundle(db: Database, run: Run, path: Path, secrets: Iterable[str] = ()) -> None:
    """Write a run as a bundle that only its owner can read, with `secrets` masked wherever they occur."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write a bundle to {path}, which is not a regular file.")
    with replacing(path) as file:
        _write(db, run, file, secrets)


def bundle_bytes(db: Database, run: Run, secrets: Iterable[str] = ()) -> bytes:
    file = io.BytesIO()
    _write(db, run, file, secrets)
    return file.getvalue()


def require_stopped(run: Run) -> None:
    if run.state in ACTIVE:
        raise InputError(f"Run {run.id} is still running. Wait for it, or cancel it, before you bundle it.")


def _write(db: Database, run: Run, file: IO[bytes], secrets: Iterable[str]) -> None:
    scrub, digest = Scrubber(secrets), hashlib.sha256()
    [(stored,)] = db.rows("SELECT total(length(data)) FROM blob WHERE run_id = ?", [run.id])
    level = 0 if stored > _PACKED_ANEW_BYTES else 1 if stored > _PACKED_TIGHTLY_BYTES else 9
    with db.read() as session, gzip.GzipFile("", "wb", level, file, mtime=0) as packed:
        run = session.get_one(Run, run.id)  # As it is in this snapshot.
        require_stopped(run)
        for kind, row in _Records(db, run).read(session.connection()):
            record = _encoded(row, scrub, as_stored=level == 0 and kind in BLOBS)
            line = scrub.content(f'{{"{kind}":{record.decode()}}}\n').encode()
            if len(line) > MOST_LINE_BYTES:
                raise InputError(
                    f"Run {run.id} has a {kind} of {len(line) // 10**6} MB, but one record of a bundle is "
                    f"limited to {MOST_LINE_BYTES // 10**6} MB. Export its scorecard instead."
                )
            digest.update(line)
            packed.write(line)
        size = packed.tell() + packed.write(to_json({"end": {"sha256": digest.hexdigest()}}) + b"\n")
    Allowance(f"The bundle of run {run.id}", file.tell()).require(size)


class _Records:
    """One run's records, without this machine's folders."""

    def __init__(self, db: Database, run: Run) -> None:
        self._db, self._run, self._hide = db, run, folder_hider(db, run)
        self._names = self._hide.names([system.name for system in run.plan.systems])

    def read(self, connection: Connection) -> Iterator[tuple[str, dict[str, Any]]]:
        yield "bundle", self._header()
        for kind in KINDS:
            rows: Iterable[dict[str, Any]] = map(dict, connection.execute(self._query(kind)).mappings())
            rows = map(self._shareable, rows)
            for row in _summed(rows) if kind == "usage" else rows:
                yield kind, row

    def _header(self) -> dict[str, Any]:
        db, run, plan = self._db, self._run, self._run.plan
        plan.dataset.notes = [without_people_file(note) for note in plan.dataset.notes]
        header = {
            **run.model_dump(include={"id", "kind", "name", "note"}),
            "created_at": run.began_at,
            "state": run.state,
            "stop_reason": run.stop_reason,
            "unsettled_usd": run.unsettled_usd,
            "ingested_by": run.ingested_by,
            "passed_on": plan.imported is not None,
            "spec": disclosed_spec(run).model_dump(mode="json"),
            "plan": plan.model_dump(
                mode="json", exclude={"directory", "imported", "borrows_from", "histories"}
            ),
            "audits": {name: audit.model_dump(mode="json") for name, audit in cited_audits(db, run).items()},
            # A card's examples quote whatever data the judge was tested on, which may not be this run's.
            "report_cards": {
                judging.number: [card | {"examples": []} for card in cited_cards(db, run, judging)]
                for judging in list_passes(db, run.id)
            },
        }
        return {"format": FORMAT, "written_by": __version__, **self._hide(self._renamed(header), _VERBATIM)}

    def _query(self, kind: str) -> Select[Any]:
        """Select one kind of record. A run on kept memories includes the ingestion that made them."""
        (record, model), run = KINDS[kind], self._run
        columns = model.__table__.c  # type: ignore[attr-defined]
        query, own = select(*(columns[name] for name in record.model_fields)), columns.run_id == run.id
        if model is Blob:
            return query.where(
                own, columns.key.in_(select(getattr(Result, f"{kind}_key")).filter_by(run_id=run.id))
            )
        if model in (Memory, UsageRow):
            borrowed = columns.run_id == run.memories_of
            borrowed &= columns.phase == "ingest" if model is UsageRow else True
            return query.where(own | borrowed, columns.system.in_(self._names))
        return query.where(own)

    def _shareable(self, row: dict[str, Any]) -> dict[str, Any]:
        if "system" in row:
            row["system"] = self._names[row["system"]]
        for name in _MAY_NAME_FOLDERS:
            if row.get(name):
                row[name] = self._hide(row[name], _VERBATIM)
        for vote in row.get("votes", ()):
            vote["judge"] = self._hide(vote["judge"])
        return row

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._renamed(key): self._renamed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(self._renamed, value)]
        return self._names.get(value, value) if isinstance(value, str) else value


def _summed(rows: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """Add up usage for each system, phase and model. A sum with an unknown part is unknown."""
    totals: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in rows:
        total = totals.setdefault((row["system"], row["phase"], row["model"]), row)
        for name in row.keys() - {"system", "phase", "model"} if total is not row else ():
            total[name] = None if None in (total[name], row[name]) else total[name] + row[name]
    return totals.values()


def _encoded(row: dict[str, Any], scrub: Scrubber, *, as_stored: bool) -> bytes:
    """Encode a row as JSON. Its stored data is copied as it is, unless strict readers would refuse it."""
    if not row.get("data"):
        return to_json(row)
    data = zlib.decompress(packed := row.pop("data"))
    if any(mark in data for mark in _NOT_STRICT_JSON):
        value = json.loads(data, parse_constant=lambda _: None)
        data = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    elif as_stored and not any(key.encode() in data for key in scrub.keys):
        return b'%s,"packed":"%s"}' % (to_json(row)[:-1], b64encode(packed))
    return b'%s,"data":%s}' % (to_json(row)[:-1], data)
