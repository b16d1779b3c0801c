"""Base classes for the adapters that need the turns they were given, even after being reopened."""

import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from membench.adapters.protocol import Context
from membench.adapters.support.chunking import turn_hit
from membench.files import replacing
from membench.records import Hit, Session, Turn

SESSIONS_FILE = "sessions.jsonl"


def rewrite_lines(file: Path, values: Iterable[object]) -> None:
    """Replace a JSON Lines file, so that a crash leaves the old one or the new."""
    with replacing(file) as saved:
        saved.writelines(json.dumps(value).encode() + b"\n" for value in values)
        saved.flush()
        os.fsync(saved.fileno())


class SavedSessions:
    """Keeps every turn so far, in order, and saves them in the workspace so that it can be reopened."""

    def __init__(self) -> None:
        self.turns: list[tuple[Session, Turn]] = []
        self._file: Path | None = None

    def open(self, context: Context) -> None:
        self._file = context.workspace / SESSIONS_FILE
        if context.reopened and self._file.exists():
            *lines, torn = self._file.read_bytes().split(b"\n")
            if torn:  # A crash cut this write short, and the next one must not join it.
                os.truncate(self._file, self._file.stat().st_size - len(torn))
            for line in lines:
                self._remember(json.loads(line))

    def load_sessions(self, sessions: list[Session]) -> None:
        if self._file:
            with self._file.open("ab") as saved:
                saved.write(json.dumps(sessions).encode() + b"\n")
                saved.flush()
                os.fsync(saved.fileno())  # After a power cut, an empty file would reopen as an empty memory.
        self._remember(sessions)

    def _remember(self, sessions: list[Session]) -> None:
        self.turns.extend((session, turn) for session in sessions for turn in session["turns"])


class TurnMemory(SavedSessions):
    """A local system whose memories are the turns themselves."""

    def list_memories(self) -> list[Hit]:
        return [turn_hit(session, turn) for session, turn in self.turns]

    def forget(self, session_ids: Collection[str]) -> None:
        unwanted = set(session_ids)
        self._keep([at for at, (session, _) in enumerate(self.turns) if session["id"] not in unwanted])

    def delete(self) -> None:
        self._keep([])

    def _keep(self, positions: list[int]) -> None:
        """Keep only the turns at these positions. A subclass also drops what it derived from the others."""
        self.turns = [self.turns[at] for at in positions]
        if self._file:
            rewrite_lines(self._file, [list({id(session): session for session, _ in self.turns}.values())])
