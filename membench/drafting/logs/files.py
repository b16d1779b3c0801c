"""Decides which of an export's files hold messages, and reads their excerpts."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from membench.benchmarks.reading.chat import Fields
from membench.benchmarks.reading.decoding import open_text
from membench.benchmarks.reading.unpacking import Allowance, TooLarge
from membench.drafting.draft_file import is_draft
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogState
from membench.drafting.logs.formats import EXPORTS, FORMATS, find_records
from membench.drafting.logs.formats.chat import TABLE, survey
from membench.drafting.logs.layout import listed
from membench.drafting.logs.sources import OTHER_FILES
from membench.errors import InputError
from membench.records import Progress

_RECORDS_TO_RECOGNISE = 200
_MOST_WARNINGS = 5
_WHATSAPP = re.compile(r"\W{0,8}\d{1,4}[./-]\d\d?[./-]\d{1,4},? \d\d?[:.]\d\d[^,;\t\n]{0,12}(?:\]| -) ")


class LogFiles:
    """The files of an export that hold messages. `names` says what to call each in warnings and errors."""

    def __init__(self, names: dict[Path, str], state: LogState) -> None:
        self._names = names
        self._state = state
        self._formats: dict[Path, LogFormat] = {}
        self._unreadable: list[str] = []
        self._odd_columns: list[str] = []  # Of the first file in no known format.
        unknown: list[str] = []
        for path in names:
            if len(names) > 1 and is_draft(path):  # Saved among its own logs, it would repeat them.
                unknown.append(f"{names[path]} is a draft, not logs.")
                continue
            try:
                self._recognise(path, unknown)
            except TooLarge as error:
                raise InputError(self._named(str(error), path)) from None
            except InputError as error:
                self._unreadable.append(self._named(str(error), path))
        if self.has_exports:
            # An export's lists of feedback, scores or projects would pass for tables of messages.
            self._formats = {path: known for path, known in self._formats.items() if known is not TABLE}
        if not self._formats:
            state.columns.see(dict.fromkeys(self._odd_columns))
            raise InputError((self._unreadable or unknown)[0])
        state.left_out[OTHER_FILES] += len(names) - len(self._formats) - len(self._unreadable)
        state.left_out["files that could not be read"] += len(self._unreadable)

    @property
    def formats(self) -> dict[str, int]:
        return dict(Counter(known.title for known in self._formats.values()))

    @property
    def warnings(self) -> list[str]:
        return [f"A file was left out. {cause}" for cause in self._unreadable[:_MOST_WARNINGS]]

    @property
    def has_exports(self) -> bool:
        """Whether a named product wrote the files, whose fields and roles are then known."""
        return any(known in EXPORTS for known in self._formats.values())

    def excerpts(self, allowance: Allowance, progress: Progress) -> Iterator[tuple[Excerpt, str]]:
        """Yield each excerpt with its place in the files."""
        done, state = 0, self._state
        for path in self._formats:
            state.file = path
            try:
                for known, record, fields, outer in find_records(path, state.columns):
                    if known is None:
                        state.left_out["records that hold no messages"] += 1
                        continue
                    if known not in EXPORTS:
                        survey(record.value, state)
                    place, state.segments = self._named(record.where, path), {}
                    if state.layout.segments:
                        state.note_segments(Fields(fields, outer))
                    for excerpt in known.read(fields, outer, state):
                        allowance.use(sum(len(message.text) for message in excerpt.messages))
                        excerpt.segments = state.segments
                        yield excerpt, place
                    done += 1
                    if done % 100 == 0:
                        progress(f"Reading the logs: {done:,} records", done, None)
            except InputError as error:
                raise InputError(self._named(str(error), path)) from None

    def _recognise(self, path: Path, unknown: list[str]) -> None:
        name, fields = self._names[path], list[str]()
        with open_text(path) if path.suffix.lower() == ".txt" else io.StringIO() as file:
            if _WHATSAPP.match(file.read(80)):
                raise InputError(
                    f"{name} seems to be a WhatsApp chat, a format that is not read. "
                    "Save it as CSV, with the columns date, speaker and text."
                )
        records = find_records(path, self._state.columns)
        for known, record, *_ in itertools.islice(records, _RECORDS_TO_RECOGNISE):
            if known:
                self._formats[path] = known
                return
            fields = fields or (list(record.value) if isinstance(record.value, dict) else [])
        self._odd_columns = self._odd_columns or fields
        found = f" Its fields are: {listed(fields)}." if fields else ""
        advice = (
            "Name the column of the messages with --column text=NAME, and likewise date, role, speaker, "
            f"session and person. The formats are: {', '.join(known.title for known in FORMATS)}."
        )
        if "manifest" in Path(name).name.lower():
            advice = (
                "If it is the manifest of a Claude export, it only holds links. "
                "Download the conversations zip that it links to, and give that."
            )
        unknown.append(f"{name} holds no messages in a known format.{found} {advice}")

    def _named(self, text: str, path: Path) -> str:
        return text.replace(str(path), self._names[path])
