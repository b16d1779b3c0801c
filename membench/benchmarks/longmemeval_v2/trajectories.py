"""Reads an agent's trajectories as sessions, by offset, from a file too large to hold or to copy."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from membench.benchmarks.reading import decoding
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.mending import text_or_blank
from membench.errors import InputError
from membench.records import Progress, Session, Turn

PAGE_PART_CHARACTERS = 2400  # About 600 tokens, so that several parts fit in a reader's context.
_LEADING_ID = re.compile(rb'\{\s*"id"\s*:\s*"([\w.-]+)"')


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
    """Reads trajectories by their offsets in a UTF-8 file that has one on each line."""

    def __init__(self, path: Path, progress: Progress, *, pinned: bool) -> None:
        self._path = path
        self._places: dict[str, tuple[int, int]] = {}  # Each id's line number and offset.
        self.ids: Collection[str] = self._places
        offset, size = 0, path.stat().st_size
        with path.open("rb") as file:
            lines = iter(lambda: file.readline(decoding.MAX_RECORD_CHARACTERS), b"")
            for number, line in enumerate(lines, 1):
                if line.strip():
                    # Any file but the pinned one is checked whole, so that no fault waits for a paid run.
                    leading = pinned and _LEADING_ID.match(line)
                    name = leading[1].decode() if leading else self._checked_id(line, number)
                    self._places[name] = number, offset
                offset += len(line)
                progress("Indexing trajectories", offset, size)

    def read(self, ids: Sequence[str]) -> Iterator[Record]:
        """Yield the trajectories with these ids, in that order."""
        try:
            with self._path.open("rb") as file:
                for name in ids:
                    number, offset = self._places[name]
                    file.seek(offset)
                    yield self._record(file.readline(), number)
        except OSError as error:
            raise decoding.unreadable(self._path, error) from None

    def _checked_id(self, line: bytes, number: int) -> str:
        trajectory = self._record(line, number)
        as_session(trajectory, "", split_pages=False)
        if (name := trajectory.text("id").strip()) in self._places:
            raise trajectory.error(f"an earlier trajectory has the id {name!r} too.")
        return name

    def _record(self, line: bytes, number: int) -> Record:
        where = f"{self._path}, line {number}"
        try:
            return Record(decoding.clean(json.loads(line.decode("utf-8-sig"), strict=False)), where)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{where}: this is not a trajectory in JSON ({error}). Save one on each line, as UTF-8."
            ) from None
