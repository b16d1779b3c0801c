"""Sorts excerpts by person and thread in a temporary database, so that memory does not follow their size."""

import itertools
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from membench.benchmarks.reading.dates import BadDate, settle_order, to_iso
from membench.benchmarks.reading.mending import Tally
from membench.drafting.logs.excerpts import Excerpt, LogMessage
from membench.drafting.logs.merging import Thread, prefix_hashes
from membench.errors import InputError
from membench.records import moment

MAX_SESSION_CHARACTERS = 1_000_000
_FRACTION = re.compile(r"(?::\d\d[.,]|^\d{10}\.?)(\d+)")

# Texts are in a table of their own, so that sorting and updating the excerpts does not move them.
_TABLES = """
    CREATE TABLE excerpts (
        id INTEGER PRIMARY KEY, person TEXT, thread TEXT, trace TEXT, kind TEXT, date TEXT, seconds REAL,
        length INTEGER, from_user INTEGER, from_assistant INTEGER
    );
    CREATE TABLE texts (id INTEGER PRIMARY KEY, messages TEXT);
    CREATE TABLE unsettled_dates (id INTEGER, date TEXT, place TEXT);
    CREATE TABLE continued (hash BLOB PRIMARY KEY, thread TEXT) WITHOUT ROWID;
"""
_FROM_TRACE = """
    UPDATE excerpts SET {0} = named.{0}
    FROM (SELECT trace, {0}, min(id) FROM excerpts WHERE trace != '' AND {0} != '' GROUP BY 1) AS named
    WHERE excerpts.trace = named.trace AND excerpts.{0} = ''
"""
# In a table whose `user_id` is the author's, the assistant has one too.
_UNNAME_ASSISTANTS = """
    UPDATE excerpts SET person = '' WHERE kind = 'row' AND thread IN (
        SELECT thread FROM excerpts WHERE from_user AND person != '' AND thread != ''
    ) AND person NOT IN (SELECT person FROM excerpts WHERE from_user)
"""
_FROM_THREAD = """
    UPDATE excerpts SET person = coalesce(
        (SELECT person FROM named WHERE thread = excerpts.thread AND id < excerpts.id ORDER BY id DESC),
        (SELECT person FROM named WHERE thread = excerpts.thread ORDER BY id),
        ''
    ) WHERE person = '' AND (thread != '' OR (kind = 'row' AND NOT from_user))
"""
# One request stands for its trace. Its model calls hold the application's prompts, not the conversation.
_WHOLE_REQUESTS = """
    CREATE TABLE whole AS SELECT trace, min(id) AS id FROM excerpts
    WHERE kind = 'request' AND trace != '' AND from_user AND from_assistant GROUP BY 1
"""
_INNER_STEPS = """
    DELETE FROM excerpts WHERE trace != '' AND id NOT IN (SELECT id FROM whole) AND (
        trace IN (SELECT trace FROM whole)
        OR (kind = 'request' AND trace IN (SELECT trace FROM excerpts WHERE kind = 'call' AND from_user))
    )
"""


class GatheredSession(NamedTuple):
    person: str
    first_seen: int  # Its place in the files.
    date: str | None
    seconds: float | None
    messages: list[LogMessage]


class _Row(NamedTuple):
    id: int
    person: str
    thread: str
    trace: str
    kind: str
    date: str | None
    seconds: float | None


class Gathering:
    def __init__(self, db: sqlite3.Connection, left_out: Tally) -> None:
        self._db = db
        self._left_out = left_out
        self._date_orders: set[str | None] = set()
        db.executescript(_TABLES)

    def add(self, excerpt: Excerpt, place: str) -> None:
        if not excerpt.messages and not (excerpt.trace and (excerpt.person or excerpt.thread)):
            return
        try:
            date, seconds = _timed(excerpt.date, None) if excerpt.date else (None, None)
            self._date_orders.add(settle_order([excerpt.date]))
        except BadDate:
            date = seconds = None
        roles = {message.role for message in excerpt.messages}
        number = self._db.execute(
            "INSERT INTO excerpts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(excerpt.person, excerpt.thread, excerpt.trace, excerpt.kind, date, seconds),
                *(len(excerpt.messages), "user" in roles, "assistant" in roles),
            ),
        ).lastrowid
        self._db.execute("INSERT INTO texts VALUES (?, ?)", (number, json.dumps(excerpt.messages)))
        if excerpt.date and not date:
            self._db.execute("INSERT INTO unsettled_dates VALUES (?, ?, ?)", (number, excerpt.date, place))

    def sessions(self) -> Iterator[GatheredSession]:
        """Each thread, or each day of the rows that name no thread. Call it once, after the last `add`."""
        self._settle_dates()
        self._keep_conversations()
        self._name_people()
        self._link_unthreaded()
        # A thread that is only partly dated keeps the order of the files.
        ordered = self._db.execute(
            f"SELECT {', '.join(_Row._fields)} FROM excerpts ORDER BY person, thread, "
            "iif(min(seconds IS NOT NULL) OVER (PARTITION BY person, thread), seconds, 0), id"
        )
        for _, rows in itertools.groupby(map(_Row._make, ordered), lambda row: (row.person, row.thread)):
            yield from self._sessions_of_thread(rows)

    def _settle_dates(self) -> None:
        proven = self._date_orders - {None}
        order = proven.pop() if len(proven) == 1 else None
        for number, date, place in self._db.execute("SELECT * FROM unsettled_dates"):
            try:
                timed = _timed(date, order)
            except BadDate as error:  # Logs have no `date_order` option, which the message would suggest.
                raise InputError(f"{place}: {str(error).split(' or, for')[0].rstrip('.')}.") from None
            self._db.execute("UPDATE excerpts SET date = ?, seconds = ? WHERE id = ?", (*timed, number))

    def _keep_conversations(self) -> None:
        for column in ("person", "thread"):
            self._db.execute(_FROM_TRACE.format(column))
        self._db.execute("DELETE FROM excerpts WHERE length = 0")
        self._db.execute(_WHOLE_REQUESTS)
        self._left_out["inner steps of a traced request"] += self._db.execute(_INNER_STEPS).rowcount

    def _name_people(self) -> None:
        """A message that names nobody belongs to the person who spoke last in its thread."""
        self._db.execute(_UNNAME_ASSISTANTS)
        self._db.execute("CREATE TABLE named AS SELECT thread, id, person FROM excerpts WHERE person != ''")
        self._db.execute("CREATE INDEX named_by_thread ON named (thread, id)")
        self._db.execute(_FROM_THREAD)

    def _link_unthreaded(self) -> None:
        """A list that starts with the whole of another continues it, and so does one in the same trace."""
        self._db.execute(
            "CREATE TABLE unthreaded AS SELECT id, person, trace FROM excerpts "
            "WHERE thread = '' AND kind != 'row' ORDER BY length, id"
        )
        for number, person, trace in self._db.execute("SELECT * FROM unthreaded ORDER BY rowid"):
            hashes = prefix_hashes(self._messages(number), person) + [trace.encode()] * bool(trace)
            find = "SELECT thread FROM continued WHERE hash = ?"
            earlier = (found for prefix in reversed(hashes) for (found,) in self._db.execute(find, [prefix]))
            thread = next(earlier, f"\n{number}")  # No id from a file starts with white space.
            for key in hashes[-1 - bool(trace) :]:
                self._db.execute("INSERT OR IGNORE INTO continued VALUES (?, ?)", (key, thread))
            self._db.execute("UPDATE excerpts SET thread = ? WHERE id = ?", (thread, number))

    def _sessions_of_thread(self, rows: Iterable[_Row]) -> Iterator[GatheredSession]:
        thread, session, previous, size = Thread(), None, None, 0
        for row in rows:
            new = messages = self._messages(row.id)
            if row.kind != "row":
                same_trace = previous and row.trace and row.trace == previous.trace
                is_later = previous is not None and row.seconds != previous.seconds and not same_trace
                new = thread.add(messages, is_later=is_later)
                self._left_out["repeats of earlier messages"] += len(messages) - len(new)
            previous = row
            new_day = session and not row.thread and row.date and row.date[:10] != (session.date or "")[:10]
            if session and new and (new_day or size > MAX_SESSION_CHARACTERS):
                yield session
                session, size = None, 0
            session = session or GatheredSession(row.person, row.id, row.date, row.seconds, [])
            if row.date and not session.date:
                session = session._replace(date=row.date, seconds=row.seconds)
            session.messages.extend(new)
            size += sum(len(message.text) for message in new)
        if session:
            yield session

    def _messages(self, number: int) -> list[LogMessage]:
        (text,) = self._db.execute("SELECT messages FROM texts WHERE id = ?", [number]).fetchone()
        return list(map(LogMessage._make, json.loads(text)))


def _timed(date: str, order: str | None) -> tuple[str, float]:
    """ISO 8601, and seconds with their fraction, which orders the calls within one second."""
    iso = to_iso(date, order)
    fraction = _FRACTION.search(date)
    return iso, moment(iso).timestamp() + (float(f"0.{fraction[1]}") if fraction else 0)
