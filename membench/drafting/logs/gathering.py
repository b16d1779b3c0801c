"""Sorts excerpts by person and thread in a temporary database, so that memory does not follow their size."""

import itertools
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from membench.benchmarks.reading.dates import BadDate, settle_order, to_iso
from membench.benchmarks.reading.ids import spellings_of_people
from membench.benchmarks.reading.mending import Tally
from membench.drafting.logs.excerpts import Excerpt, LogMessage
from membench.drafting.logs.merging import Thread, prefix_hashes
from membench.errors import InputError
from membench.records import moment

MAX_SESSION_CHARACTERS = 1_000_000
_PAUSE_SECONDS = 1800
_FRACTION = re.compile(r"(?::\d\d[.,]|^\d{10}\.?)(\d+)")

# Texts are in a table of their own, so that sorting and updating the excerpts does not move them.
_TABLES = """
    CREATE TABLE excerpts (
        id INTEGER PRIMARY KEY, person TEXT, thread TEXT, trace TEXT, kind TEXT, date TEXT, seconds REAL,
        length INTEGER, from_user INTEGER, from_assistant INTEGER, segments TEXT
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
    messages: list[LogMessage]  # Their dates are ISO 8601.


class _Row(NamedTuple):
    id: int
    person: str
    thread: str
    trace: str
    kind: str
    date: str | None
    seconds: float | None


class Gathering:
    """Collects the excerpts of the logs, and sorts them into each person's sessions."""

    def __init__(self, db: sqlite3.Connection, left_out: Tally) -> None:
        self._db = db
        self._left_out = left_out
        self._date_orders: set[str | None] = set()
        self._date_order: str | None = None
        self.warnings: list[str] = []
        self.segments: dict[str, dict[str, str]] = {}  # Each person's latest value of each field.
        db.executescript(_TABLES)

    def add(self, excerpt: Excerpt, place: str) -> None:
        if not excerpt.messages and not (
            excerpt.trace and (excerpt.person or excerpt.thread or excerpt.segments)
        ):
            return
        own_dates = [message.date for message in excerpt.messages if message.date]
        self._date_orders.update(settle_order([date]) for date in own_dates)
        excerpt.date = excerpt.date or next(iter(own_dates), "")
        try:
            date, seconds = _timed(excerpt.date, None) if excerpt.date else (None, None)
            self._date_orders.add(settle_order([excerpt.date]))
        except BadDate:
            date = seconds = None
        roles = {message.role for message in excerpt.messages}
        number = self._db.execute(
            "INSERT INTO excerpts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(excerpt.person, excerpt.thread, excerpt.trace, excerpt.kind, date, seconds),
                *(len(excerpt.messages), "user" in roles, "assistant" in roles),
                json.dumps(excerpt.segments) if excerpt.segments else "",
            ),
        ).lastrowid
        self._db.execute("INSERT INTO texts VALUES (?, ?)", (number, json.dumps(excerpt.messages)))
        if excerpt.date and not date:
            self._db.execute("INSERT INTO unsettled_dates VALUES (?, ?, ?)", (number, excerpt.date, place))

    def sessions(self) -> Iterator[GatheredSession]:
        """Yield the sessions, once every excerpt has been added.

        A session is one sitting of a thread, or one day of rows that have no thread.
        """
        self._settle_dates()
        self._merge_spellings()
        self._keep_conversations()
        self._name_people()
        self._read_segments()
        self._note_assistants_as_people()
        self._link_unthreaded()
        self._db.execute("CREATE INDEX by_time ON excerpts (person, seconds)")
        # A thread that is only partly dated keeps the order of the files.
        ordered = self._db.execute(
            f"SELECT {', '.join(_Row._fields)} FROM excerpts ORDER BY person, thread, "
            "iif(min(seconds IS NOT NULL) OVER (PARTITION BY person, thread), seconds, 0), id"
        )
        for _, rows in itertools.groupby(map(_Row._make, ordered), lambda row: (row.person, row.thread)):
            yield from self._sessions_of_thread(rows)

    def _settle_dates(self) -> None:
        proven = self._date_orders - {None}
        order = self._date_order = proven.pop() if len(proven) == 1 else None
        for number, date, place in self._db.execute("SELECT * FROM unsettled_dates"):
            try:
                timed = _timed(date, order)
            except BadDate as error:
                raise InputError(f"{place}: {error}") from None
            self._db.execute("UPDATE excerpts SET date = ?, seconds = ? WHERE id = ?", (*timed, number))

    def _merge_spellings(self) -> None:
        ids = self._db.execute("SELECT person FROM excerpts WHERE person != '' GROUP BY 1 ORDER BY min(id)")
        merged, self.warnings = spellings_of_people(person for (person,) in ids)
        if merged:
            self._db.create_function("first_spelling", 1, lambda person: merged.get(person, person))
            self._db.execute("UPDATE excerpts SET person = first_spelling(person)")

    def _read_segments(self) -> None:
        """Find each person's latest value of each segment. Their own messages win over the assistant's."""
        several: set[tuple[str, str]] = set()
        query = "SELECT person, segments FROM excerpts WHERE segments != '' ORDER BY from_user, seconds, id"
        for person, stored in self._db.execute(query):
            known = self.segments.setdefault(person, {})
            for name, value in json.loads(stored).items():
                if known.get(name, value) != value:
                    several.add((name, person))
                known[name] = value
        for name, count in sorted(Counter(name for name, _ in several).items()):
            self.warnings.append(f"People with several values of {name} count under their latest: {count:,}.")

    def _note_assistants_as_people(self) -> None:
        query = "SELECT count(*) FROM (SELECT 1 FROM excerpts GROUP BY person HAVING NOT max(from_user))"
        if count := self._db.execute(query).fetchone()[0]:
            self.warnings.append(
                f"Histories with only the assistant's messages: {count:,}. If the person's column names each "
                "message's author, name the customer's with --column person=NAME, or the conversation's "
                "with --column session=NAME."
            )

    def _keep_conversations(self) -> None:
        for column in ("person", "thread", "segments"):
            self._db.execute(_FROM_TRACE.format(column))
        self._db.execute("DELETE FROM excerpts WHERE length = 0")
        self._db.execute(_WHOLE_REQUESTS)
        self._left_out["inner steps of a traced request"] += self._db.execute(_INNER_STEPS).rowcount

    def _name_people(self) -> None:
        """Give each message that names nobody to the person who spoke last in its thread."""
        self._db.execute(_UNNAME_ASSISTANTS)
        self._db.execute("CREATE TABLE named AS SELECT thread, id, person FROM excerpts WHERE person != ''")
        self._db.execute("CREATE INDEX named_by_thread ON named (thread, id)")
        self._db.execute(_FROM_THREAD)

    def _link_unthreaded(self) -> None:
        """Find threads for lists of messages that name none.

        A list continues another if it starts with the whole of it, or is in the same trace.
        """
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
        """Cut a thread into sessions where it resumes, so that no message is dated before it was said."""
        session, size, latest, last_row = None, 0, None, 0
        for row, message, seconds in self._new_messages(rows):
            date = message.date or None
            if session and date and session.date:
                new_day = date[:10] != session.date[:10]
                if new_day or (message.role == "user" and self._talked_elsewhere(row, latest, seconds)):
                    yield session
                    session = None
            if session and size > MAX_SESSION_CHARACTERS and row.id != last_row:
                yield session
                session = None
            if not session:
                session, size, latest = GatheredSession(row.person, row.id, date, seconds, []), 0, None
            if date and not session.date:
                session = session._replace(date=date, seconds=seconds)
            if latest and seconds and seconds < latest:  # Clocks differ, and the thread's order is surer.
                message = message._replace(date="")
            else:
                latest = seconds or latest
            session.messages.append(message)
            size, last_row = size + len(message.text), row.id
        if session:
            yield session

    def _new_messages(self, rows: Iterable[_Row]) -> Iterator[tuple[_Row, LogMessage, float | None]]:
        """Yield each message of a thread once, with its ISO date and its time in seconds."""
        thread, previous = Thread(), None
        for row in rows:
            timed = self._timed_messages(row)
            repeats = 0
            if row.kind != "row":
                same_trace = previous and row.trace and row.trace == previous.trace
                is_later = previous is not None and row.seconds != previous.seconds and not same_trace
                repeats = len(timed) - len(thread.add([message for message, _ in timed], is_later=is_later))
                self._left_out["repeats of earlier messages"] += repeats
            previous = row
            yield from ((row, message, seconds) for message, seconds in timed[repeats:])

    def _timed_messages(self, row: _Row) -> list[tuple[LogMessage, float | None]]:
        """Return an excerpt's messages, oldest first. One with no date gets that of the message before it."""
        date, seconds, timed = row.date, row.seconds, []
        for message in self._messages(row.id):
            try:
                date, seconds = _timed(message.date, self._date_order) if message.date else (date, seconds)
            except BadDate:
                self._left_out["dates of messages that could not be read"] += 1
            timed.append((message._replace(date=date or ""), seconds))
        times = [seconds or 0 for _, seconds in timed]
        is_newest_first = times[0] > times[-1] and times == sorted(times, reverse=True)
        return timed[::-1] if is_newest_first and all(m.date for m in self._messages(row.id)) else timed

    def _talked_elsewhere(self, row: _Row, since: float | None, until: float | None) -> bool:
        """Whether the person wrote in another thread during a pause in this one."""
        if since is None or until is None or until - since < _PAUSE_SECONDS:
            return False
        query = "SELECT 1 FROM excerpts WHERE person = ? AND seconds > ? AND seconds < ? AND thread != ?"
        return bool(self._db.execute(query, (row.person, since, until, row.thread)).fetchone())

    def _messages(self, number: int) -> list[LogMessage]:
        (text,) = self._db.execute("SELECT messages FROM texts WHERE id = ?", [number]).fetchone()
        return list(map(LogMessage._make, json.loads(text)))


def _timed(date: str, order: str | None) -> tuple[str, float]:
    """Return a date in ISO 8601, and in seconds with the fraction that orders calls within one second."""
    iso = to_iso(date, order)
    fraction = _FRACTION.search(date)
    return iso, moment(iso).timestamp() + (float(f"0.{fraction[1]}") if fraction else 0)
