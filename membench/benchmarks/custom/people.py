"""Gives each person one case, or warns that their conversations are separate cases."""

import json
import sqlite3
from collections.abc import Collection

from membench.benchmarks.custom.shapes import CustomQuestion, MessageRow
from membench.benchmarks.protocol import SPLIT_HISTORIES
from membench.benchmarks.reading.ids import spellings_of_people
from membench.benchmarks.reading.mending import Tally

# A row that names nobody belongs to the person last named in its conversation.
_INHERIT = """
    CREATE TABLE named AS SELECT conversation, rowid AS place, person FROM rows WHERE person != '';
    CREATE INDEX named_by_conversation ON named (conversation, place);
    UPDATE rows SET person = coalesce(
        (SELECT person FROM named WHERE conversation = rows.conversation AND place < rows.rowid
            ORDER BY place DESC),
        (SELECT person FROM named WHERE conversation = rows.conversation ORDER BY place),
        ''
    ) WHERE person = '' AND conversation != '';
"""


def group_by_person(db: sqlite3.Connection, file_names: Collection[str], tally: Tally) -> None:
    """Make each person one case, whose sessions are their conversations.

    A conversation that names no person stays a case of its own.
    """

    def as_session(is_message: bool, fields: str) -> str:
        if not is_message:
            question = CustomQuestion(*json.loads(fields))
            return json.dumps(question._replace(thread=question.conversation))
        message = MessageRow(*json.loads(fields))
        if message.conversation in file_names and not message.record:  # It names no conversation.
            return fields
        return json.dumps(
            message._replace(session="/".join(filter(None, [message.conversation, message.session])))
        )

    ids = db.execute("SELECT person FROM rows WHERE person != '' GROUP BY 1 ORDER BY min(rowid)")
    merged, warnings = spellings_of_people(person for (person,) in ids)
    tally.own_notes += tuple(warnings)
    db.create_function("first_spelling", 1, lambda person: merged.get(person, person))
    db.executescript(_INHERIT)
    db.create_function("as_session", 2, as_session)
    db.execute(
        "UPDATE rows SET conversation = first_spelling(person), fields = as_session(is_message, fields) "
        "WHERE person != ''"
    )


def note_split_people(db: sqlite3.Connection, field: str, tally: Tally) -> None:
    (people,) = db.execute(
        "SELECT count(*) FROM (SELECT 1 FROM rows WHERE is_message AND person != '' "
        "GROUP BY person HAVING count(DISTINCT conversation) > 1)"
    ).fetchone()
    advice = f"For one memory for each person, set the option group_by={field}"
    tally[f"{SPLIT_HISTORIES} {advice}. Values of {field} with several conversations"] += people
