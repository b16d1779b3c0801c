"""Keeps each person's sessions on disk, and hands out one history at a time."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from membench.benchmarks.reading.mending import unique_id
from membench.drafting.logs.gathering import GatheredSession
from membench.records import Case, Session, Turn

UNNAMED = "unnamed"
MAX_HISTORY_CHARACTERS = 20_000_000  # About five million tokens. A run holds one history in memory.

_LIKE_AN_ID = re.compile(r"(?=.*[\d_]).{5,}")  # Anything else may be an ordinary word or number.

_TABLES = """
    CREATE TABLE sessions (
        id INTEGER PRIMARY KEY, person TEXT, first_seen INTEGER, date TEXT, seconds REAL,
        length INTEGER, characters INTEGER
    );
    CREATE TABLE session_texts (id INTEGER PRIMARY KEY, messages TEXT);
"""
# An undated session stays behind the one that it followed in the files.
_IN_ORDER = """
    SELECT id, person, characters FROM sessions ORDER BY
        min(first_seen) OVER (PARTITION BY person),
        coalesce(seconds, max(seconds) OVER (PARTITION BY person ORDER BY first_seen)),
        first_seen
"""


class Histories:
    """Each person's history. With `redact`, texts and speakers are redacted and ids become numbers."""

    def __init__(
        self, db: sqlite3.Connection, sessions: Iterable[GatheredSession], redact: Callable[[str], str] | None
    ) -> None:
        self._db = db
        db.executescript(_TABLES)
        for session in sessions:
            self._store(session, redact or str)
        self._sessions: dict[str, list[int]] = {}
        self.people = self.split = 0
        self.real_ids: dict[str, str] = {}  # By the id that replaced each.
        self._stand_ins: dict[str, str] = {}  # The reverse.
        self.owners: dict[str, str] = {}  # Each history's person, as the logs name them.
        taken: set[str] = set()
        person, name, size, current = None, "", 0, []
        for number, owner, characters in db.execute(_IN_ORDER):
            if owner != person:
                self.people += 1
                name = owner or UNNAMED
                if redact and owner:
                    name = f"person-{len(self.real_ids) + 1}"
                    self.real_ids[name], self._stand_ins[owner] = owner, name
            if owner != person or size + characters > MAX_HISTORY_CHARACTERS:
                self.split += owner == person
                history = unique_id(name, taken)
                self.owners[history] = owner
                person, size, current = owner, 0, self._sessions.setdefault(history, [])
            current.append(number)
            size += characters

    @property
    def ids(self) -> list[str]:
        return list(self._sessions)

    def case(self, history_id: str) -> Case:
        return Case(history_id, list(self._sessions_of(history_id)), [])

    def totals(self) -> tuple[int, int, int, str | None, str | None]:
        """Return the numbers of sessions, messages and characters, then the first and the last day."""
        days = "substr(min(date), 1, 10), substr(max(date), 1, 10)"
        row = self._db.execute(f"SELECT count(*), total(length), total(characters), {days} FROM sessions")
        sessions, messages, characters, first, last = row.fetchone()
        return sessions, int(messages), int(characters), first, last

    def unnamed_messages(self) -> int:
        return int(self._db.execute("SELECT total(length) FROM sessions WHERE person = ''").fetchone()[0])

    def _store(self, session: GatheredSession, rewrite: Callable[[str], str]) -> None:
        def final(text: str) -> str:
            return rewrite(unicodedata.normalize("NFC", text))

        messages = [
            (role, final(speaker), final(text), date) for role, speaker, text, date in session.messages
        ]
        size = sum(len(text) for _, _, text, _ in messages)
        number = self._db.execute(
            "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*session[:4], len(messages), size)
        ).lastrowid
        self._db.execute("INSERT INTO session_texts VALUES (?, ?)", (number, json.dumps(messages)))

    def _hiding(self, owner: str) -> Callable[[Turn], Turn]:
        """Return a function that takes a replaced id out of a turn, as its speaker and in its text."""
        if owner not in self._stand_ins:
            return lambda turn: turn
        own, stand_in = re.escape(unicodedata.normalize("NFC", owner)), self._stand_ins[owner]
        quoted = re.compile(rf"(?<![a-z0-9]){own}(?![a-z0-9])", re.IGNORECASE)
        is_unmistakable = _LIKE_AN_ID.fullmatch(owner)

        def hide(turn: Turn) -> Turn:
            if quoted.fullmatch(turn["speaker"]):
                turn["speaker"] = turn["role"]
            if is_unmistakable:
                turn["speaker"] = quoted.sub(stand_in, turn["speaker"])
                turn["text"] = quoted.sub(stand_in, turn["text"])
            return turn

        return hide

    def _sessions_of(self, history_id: str) -> Iterator[Session]:
        query = "SELECT date, messages FROM sessions JOIN session_texts USING (id) WHERE id = ?"
        hide = self._hiding(self.owners[history_id])
        for position, number in enumerate(self._sessions[history_id], 1):
            date, messages = self._db.execute(query, [number]).fetchone()
            turns = []
            for at, (role, speaker, text, said_at) in enumerate(json.loads(messages), 1):
                turns.append(hide(Turn(id=f"s{position}:{at}", speaker=speaker, role=role, text=text)))
                if said_at and said_at != date:
                    turns[-1]["date"] = said_at
            yield Session(id=f"s{position}", date=date, turns=turns)
