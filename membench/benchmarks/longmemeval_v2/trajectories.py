"""Reads an agent's trajectories as sessions, by offset, from a file too large to hold or to copy."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from membench.benchmarks.reading import decoding
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records
from membench.benchmarks.reading.mending import text_or_blank
from membench.records import Progress, Session, Turn

PAGE_PART_CHARACTERS = 2400  # About 600 tokens, so that several parts fit in a reader's context.
_LEADING_ID = re.compile(r'\{\s*"id"\s*:\s*"([\w.-]+)"')


def as_session(trajectory: Record, session_id: str, *, split_pages: bool) -> Session:
    """Turn a trajectory into a session: the goal, then each step and its page, without screenshots."""
    task = _labelled(trajectory, Goal="goal", Start="start_url", Outcome="outcome")
    messages = [("user", "user", task)]
    for number, state in enumerate(trajectory.items("states")):
        place = f"Step {number} at {state.text('url', default='an unknown address')}"
        if step := _labelled(state, Action="action", Thought="thought"):
            messages.append(("agent", "assistant", f"{place}\n{step}"))
        page = text_or_blank(state, "accessibility_tree")
        parts = _parts(page) if split_pages else [page]
        messages += [("page", "user", f"{place}\n{part}") for part in parts if part]
    turns = [
        Turn(id=f"{session_id}_{position}", speaker=speaker, role=role, text=text)
        for position, (speaker, role, text) in enumerate(messages, 1)
        if text
    ]
    return Session(id=session_id, date=None, turns=turns)


def _labelled(record: Record, **fields: str) -> str:
    return "\n".join(
        f"{label}: {record.text(name).strip()}" for label, name in fields.items() if record.has(name)
    )


def _parts(page: str) -> Iterator[str]:
    """Cut a page into parts, at line ends where there are any."""
    start = 0
    while start < len(page):
        end = start + PAGE_PART_CHARACTERS
        if end < len(page):
            end = page.rfind("\n", start, end) + 1 or end
        yield page[start:end].strip("\n")
        start = end


class TrajectoryFile:
    """Reads trajectories by offset. A file that is not UTF-8 with one to a line is reread for each case."""

    def __init__(self, path: Path, progress: Progress, *, pinned: bool) -> None:
        self._path = path
        self._pinned = pinned  # Any other file is checked whole, so that no fault waits for a paid run.
        self._places = self._index(progress)
        self.ids: Collection[str] = self._places or self._ids_by_reading()

    def read(self, ids: Sequence[str]) -> Iterator[Record]:
        """Yield the trajectories with these ids, in that order."""
        if not self._places:
            wanted = set(ids)
            found = {
                _id_of(record): record for record in read_records(self._path) if _id_of(record) in wanted
            }
            yield from (found[name] for name in ids)
            return
        try:
            with self._path.open("rb") as file:
                for name in ids:
                    number, offset = self._places[name]
                    file.seek(offset)
                    yield self._record(file.readline(), number)
        except OSError as error:
            raise decoding.unreadable(self._path, error) from None

    def _index(self, progress: Progress) -> dict[str, tuple[int, int]]:
        """Return each id's line number and offset, or nothing if some line is irregular."""
        places: dict[str, tuple[int, int]] = {}
        offset = 0
        with self._path.open("rb") as file:
            size = self._path.stat().st_size
            for number, line in enumerate(
                iter(lambda: file.readline(decoding.MAX_RECORD_CHARACTERS), b""), 1
            ):
                try:
                    text = line.decode("utf-8-sig").strip()
                except UnicodeDecodeError:
                    return {}
                if text:
                    if text[0] + text[-1] != "{}" or "\r" in text:
                        return {}
                    leading = self._pinned and _LEADING_ID.match(text)
                    name = leading[1] if leading else _checked_id(self._record(line, number))
                    if name in places:
                        return {}
                    places[name] = number, offset
                offset += len(line)
                progress("Indexing trajectories", offset, size)
        return places

    def _ids_by_reading(self) -> set[str]:
        ids: set[str] = set()
        for record in read_records(self._path):
            if _id_of(record) in ids:
                raise record.error(f"an earlier trajectory has the id {_id_of(record)!r} too.")
            ids.add(_checked_id(record))
        return ids

    def _record(self, line: bytes, number: int) -> Record:
        place = Record(None, f"{self._path}, line {number}")
        try:
            return Record(decoding.clean(json.loads(line, strict=False)), place.where)
        except (ValueError, RecursionError) as error:
            raise place.error(f"this is not valid JSON: {error}.") from None


def _checked_id(trajectory: Record) -> str:
    as_session(trajectory, "", split_pages=False)
    return _id_of(trajectory)


def _id_of(trajectory: Record) -> str:
    return trajectory.text("id").strip()
