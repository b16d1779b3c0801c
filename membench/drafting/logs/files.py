"""Decides which of an export's files hold messages, and reads their excerpts."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from membench.drafting.draft_file import is_draft
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogState
from membench.drafting.logs.formats import EXPORTS, FORMATS, find_records
from membench.drafting.logs.formats.chat import TABLE
from membench.drafting.logs.sources import OTHER_FILES
from membench.errors import InputError
from membench.records import Progress

_RECORDS_TO_RECOGNISE = 200
_MOST_WARNINGS = 5


class LogFiles:
    """`names` gives each file's name for messages."""

    def __init__(self, names: dict[Path, str], reading: LogState) -> None:
        self._names = names
        self._reading = reading
        self._formats: dict[Path, LogFormat] = {}
        self._unreadable: list[str] = []
        unknown: list[str] = []
        for path in names:
            if len(names) > 1 and is_draft(path):  # Saved among its own logs, it would repeat them.
                unknown.append(f"{names[path]} is a draft, not logs.")
                continue
            try:
                self._recognise(path, unknown)
            except InputError as error:
                self._unreadable.append(self._named(str(error), path))
        if any(known in EXPORTS for known in self._formats.values()):
            # An export's lists of feedback, scores or projects would pass for tables of messages.
            self._formats = {path: known for path, known in self._formats.items() if known is not TABLE}
        if not self._formats:
            raise InputError((self._unreadable or unknown)[0])
        reading.left_out[OTHER_FILES] += len(names) - len(self._formats) - len(self._unreadable)
        reading.left_out["files that could not be read"] += len(self._unreadable)

    @property
    def formats(self) -> dict[str, int]:
        return dict(Counter(known.title for known in self._formats.values()))

    @property
    def warnings(self) -> list[str]:
        return [f"A file was left out. {cause}" for cause in self._unreadable[:_MOST_WARNINGS]]

    def excerpts(self, progress: Progress) -> Iterator[tuple[Excerpt, str]]:
        """Each with its place in the files."""
        done = 0
        for path in self._formats:
            self._reading.file = path
            try:
                for known, record, outer in find_records(path):
                    if known is None:
                        self._reading.left_out["records that hold no messages"] += 1
                        continue
                    place = self._named(record.where, path)
                    yield from (
                        (excerpt, place) for excerpt in known.read(record.value, outer, self._reading)
                    )
                    done += 1
                    if done % 100 == 0:
                        progress(f"Reading the logs: {done:,} records", done, None)
            except InputError as error:
                raise InputError(self._named(str(error), path)) from None

    def _recognise(self, path: Path, unknown: list[str]) -> None:
        fields: list[str] = []
        for known, record, _ in itertools.islice(find_records(path), _RECORDS_TO_RECOGNISE):
            if known:
                self._formats[path] = known
                return
            fields = fields or (list(record.value)[:12] if isinstance(record.value, dict) else [])
        found = f" Its fields are: {', '.join(name[:40] for name in fields)}." if fields else ""
        unknown.append(
            f"{self._names[path]} holds no messages in a known format.{found} In a table, name the messages' "
            f"column 'text'. The formats are: {', '.join(known.title for known in FORMATS)}."
        )

    def _named(self, text: str, path: Path) -> str:
        return text.replace(str(path), self._names[path])
