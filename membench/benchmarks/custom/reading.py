"""Gathers rows by conversation in a temporary database, so that memory follows the largest case."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from membench.benchmarks.custom.assembly import build_case, likeness
from membench.benchmarks.custom.people import group_by_person, note_split_people
from membench.benchmarks.custom.shapes import CustomQuestion, Flattener, MessageRow
from membench.benchmarks.reading.dates import settle_order
from membench.benchmarks.reading.ids import refuse_rounded
from membench.benchmarks.reading.mending import Tally
from membench.benchmarks.reading.segments import SegmentValues
from membench.errors import InputError
from membench.records import Case

_TABLES = """
    CREATE TABLE rows (conversation TEXT, is_message INTEGER, id TEXT, date TEXT, fields TEXT, person TEXT);
    CREATE INDEX by_conversation ON rows (conversation, is_message);
"""


def read_cases(
    files: dict[Path, str],
    date_order: str | None,
    tally: Tally,
    group_by: str = "",
    segments: tuple[str, ...] = (),
) -> Iterator[Case]:
    """Yield the cases in these files. `files` maps each to the id for a conversation that names none."""
    flatteners = [Flattener(path, name, tally, group_by, segments) for path, name in files.items()]
    try:
        with closing(sqlite3.connect("")) as db:
            db.executescript(_TABLES)
            for flattener in flatteners:
                _insert_rows(db, flattener)
            unread = next(filter(None, (flattener.unread_questions for flattener in flatteners)), None)
            if unread and not db.execute("SELECT 1 FROM rows WHERE NOT is_message").fetchone():
                raise unread
            person_field = next(filter(None, (flattener.person_field for flattener in flatteners)), "")
            if group_by and not person_field:
                raise InputError(f"No conversation or message has the field {group_by!r} to group by.")
            if group_by:
                group_by_person(db, set(files.values()), tally)
            elif person_field:
                note_split_people(db, person_field, tally)
            yield from _with_every_segment(_cases(db, date_order), segments)
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot sort the data in the system's temporary folder: {error}.") from None


def _with_every_segment(cases: Iterator[Case], wanted: tuple[str, ...]) -> Iterator[Case]:
    values = SegmentValues()
    for case in cases:
        questions = [replace(each, segments=values.spelled(each.segments)) for each in case.questions]
        yield replace(case, questions=questions)
    values.require(wanted)


def _insert_rows(db: sqlite3.Connection, flattener: Flattener) -> None:
    (earlier,) = db.execute("SELECT coalesce(max(rowid), 0) FROM rows").fetchone()
    rows = (
        (row.conversation, isinstance(row, MessageRow), row.id, row.date, json.dumps(row), row.person)
        for row in flattener.rows()
    )
    db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
    if flattener.owner:
        db.execute(
            "UPDATE rows SET person = ? WHERE person = '' AND rowid > ? AND rowid <= ?",
            (flattener.owner, earlier, earlier + flattener.owned_rows),
        )


def _cases(db: sqlite3.Connection, date_order: str | None) -> Iterator[Case]:
    def column(sql: str, *values: object) -> Iterator[str]:
        return (value for (value,) in db.execute(sql, values))

    names = list(column("SELECT conversation FROM rows WHERE is_message GROUP BY 1 ORDER BY min(rowid)"))
    if len(names) == 1:
        db.execute("UPDATE rows SET conversation = ? WHERE conversation = ''", names)
    strays = (
        "SELECT fields FROM rows WHERE conversation NOT IN (SELECT conversation FROM rows WHERE is_message)"
    )
    if stray := next(column(strays), None):
        raise _no_conversation_error(CustomQuestion(*json.loads(stray)), names)
    refuse_rounded(names)
    _refuse_misspelt_ids(db, names)
    date_order = date_order or settle_order(column("SELECT date FROM rows"))
    shared_ids = "SELECT id FROM rows WHERE NOT is_message AND id != '' GROUP BY 1 HAVING count(*) > 1"
    ids_restart = any(column(shared_ids))
    of_kind = "SELECT fields FROM rows WHERE conversation = ? AND is_message = ? ORDER BY rowid"
    spellings: dict[str, str] = {}  # The first spelling of each category stands for the others.
    for name in names:
        messages = [MessageRow(*json.loads(fields)) for fields in column(of_kind, name, True)]
        asked = [
            CustomQuestion(*json.loads(fields))._replace(conversation=name)
            for fields in column(of_kind, name, False)
        ]
        asked = [
            row._replace(category=spellings.setdefault(likeness(row.category), row.category)) for row in asked
        ]
        _refuse_repeated_ids(asked)
        if ids_restart:
            asked = [row._replace(id=row.id and f"{name}#{row.id}") for row in asked]
        yield build_case(name, messages, asked, date_order)


def _refuse_misspelt_ids(db: sqlite3.Connection, names: list[str]) -> None:
    """Refuse messages under `Zoe` whose questions are under `zoe`, since they would never be recalled."""
    asked = {name for (name,) in db.execute("SELECT DISTINCT conversation FROM rows WHERE NOT is_message")}
    alike = {likeness(name): name for name in sorted(asked)}
    for name in names:
        if name not in asked and likeness(name) in alike:
            (fields,) = db.execute("SELECT fields FROM rows WHERE conversation = ?", [name]).fetchone()
            raise InputError(
                f"{MessageRow(*json.loads(fields)).where}: the conversation {name!r} has no questions, and "
                f"its id is nearly {alike[likeness(name)]!r}. Spell both the same, or make them differ more."
            )


def _refuse_repeated_ids(asked: list[CustomQuestion]) -> None:
    first: dict[str, CustomQuestion] = {}
    for row in asked:
        if row.id and first.setdefault(row.id, row) is not row:
            raise InputError(f"{row.where}: its id, {row.id!r}, is also that of {first[row.id].where}.")


def _no_conversation_error(question: CustomQuestion, conversations: list[str]) -> InputError:
    if not conversations:
        cause = (
            "there are questions, but no messages. Put both in one file, or give the folder that holds both."
        )
    elif question.conversation:
        known = ", ".join(conversations[:8])
        cause = f"there is no conversation {question.conversation!r}. The ids begin {known}."
    else:
        cause = f"the question needs a conversation_id, such as {conversations[0]!r}, as there are several."
    return InputError(f"{question.where}: {cause}")
