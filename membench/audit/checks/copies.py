"""Looks for deleted text where no search shows it: in a system's model requests, tables and files."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from membench.audit.facts import AuditFact, excerpt, names_in
from membench.reports.audit_model import Offence
from membench.reports.wording import counted, listed

_CHUNK_BYTES = 1 << 23
_PLACES_NAMED = 3
_HEAD_BYTES = 8192
_SQLITE = b"SQLite format 3\0"
# A full-text index keeps deleted words in these tables until it is merged, as a file keeps freed pages.
_TABLES = """SELECT name FROM sqlite_master AS own WHERE type = 'table' AND NOT EXISTS (
    SELECT 1 FROM sqlite_master AS fts WHERE fts.sql LIKE 'CREATE VIRTUAL%' AND own.name IN (
        fts.name || '_data', fts.name || '_idx', fts.name || '_segments', fts.name || '_segdir'))"""


class Copies:
    """The places that hold some of the deleted facts."""

    def __init__(self, deleted: Sequence[AuditFact]) -> None:
        self._deleted = {fact.name for fact in deleted}
        self._places: dict[str, tuple[set[str], str]] = {}  # The names in each, and a quotation.

    def clear(self) -> None:
        self._places.clear()

    def note(self, place: str, text: str) -> None:
        if names := names_in(text) & self._deleted:
            self._places.setdefault(place, (set(), excerpt(text, min(names))))[0].update(names)

    def note_request(self, model: str, content: object) -> None:
        self.note(f"a request to {model}", str(content))

    def note_files(self, files: Iterable[tuple[str, Path]]) -> None:
        """Read SQLite's live rows, and text files. In other files, deleted text may be only freed space."""
        for name, path in files:
            with suppress(OSError, sqlite3.Error):  # The system may remove or lock a file meanwhile.
                for place, text in _live_text(name, path):
                    self.note(place, text)

    @property
    def count(self) -> int:
        """Count the deleted facts that were found in any place."""
        return len({name for names, _ in self._places.values() for name in names})

    def offences(self, verb: str) -> list[Offence]:
        return [
            Offence(what=f"It {verb} {counted(len(names), 'deleted fact')}.", place=place, text=text)
            for place, (names, text) in self._places.items()
        ]

    def sentence(self, verb: str) -> str:
        places = list(self._places)
        named = places[:_PLACES_NAMED] + ["elsewhere"] * (len(places) > _PLACES_NAMED)
        return (
            f"It {verb} {self.count:,} of {counted(len(self._deleted), 'deleted fact')} in {listed(named)}."
        )


def _live_text(name: str, path: Path) -> Iterator[tuple[str, str]]:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(_SQLITE):
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.text_factory = lambda value: value.decode(errors="replace")
            for (table,) in db.execute(_TABLES).fetchall():
                with suppress(sqlite3.OperationalError):  # A virtual table may need the system's extension.
                    for row in db.execute('SELECT * FROM "{}"'.format(table.replace('"', '""'))):
                        yield f"the table {table} of {name}", " | ".join(map(str, row))
    elif b"\0" not in head:
        with path.open(encoding="utf-8", errors="replace") as lines:
            yield from ((f"the file {name}", line) for line in lines)


def files_holding(files: Iterable[tuple[str, Path]], facts: Sequence[AuditFact]) -> list[str]:
    """Return the names of the files whose bytes hold one of the facts' invented names."""
    names = [fact.name.lower().encode() for fact in facts]
    return sorted(file for file, path in files if _holds(path, names))


def _holds(path: Path, names: list[bytes]) -> bool:
    overlap, tail = max(map(len, names)), b""
    with suppress(OSError), path.open("rb") as file:  # The system may remove a file meanwhile.
        while chunk := file.read(_CHUNK_BYTES):
            text = tail + chunk.lower()
            if any(name in text for name in names):
                return True
            tail = text[-overlap:]
    return False
