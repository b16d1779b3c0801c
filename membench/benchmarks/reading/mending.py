"""Repairs known defects of published data sets, and counts the repairs for the scorecard."""

import ast
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from membench.benchmarks.protocol import Identity
from membench.benchmarks.reading.decoding import clean
from membench.benchmarks.reading.fields import Record, field_key
from membench.records import Turn

_LONGEST_LITERAL = 2_000_000  # Python's parser needs about a hundred times as much memory. Real: 50,000.


def unique_id(wanted: str, taken: set[str]) -> str:
    """Return `wanted`, or `wanted~2` and so on if it is taken, and add the result to `taken`."""
    chosen, copy = wanted, 1
    while chosen in taken:
        copy += 1
        chosen = f"{wanted}~{copy}"
    taken.add(chosen)
    return chosen


def one_of(field: Record, given: str, known: Iterable[str]) -> str:
    """Return the known name that `given` spells. Raises InputError at `field` if there is none."""
    names = {field_key(name): name for name in known}
    if field_key(given) not in names:
        raise field.error(f"{given[:40]!r} is none of {', '.join(names.values())}.")
    return names[field_key(given)]


def text_or_blank(record: Record, *names: str) -> str:
    """Return the text of a field that must be present, but may be empty."""
    text = record.text(*names, default="")
    return text.strip() if text or record.names(*names) else record.text(*names)


def chat_turn(message: Record, turn_id: str, text: str) -> Turn:
    """Make a turn of a message. Any speaker but the assistant gets the role "user", and keeps their name."""
    speaker = message.text("role").strip().lower()
    role = "assistant" if field_key(speaker) == "assistant" else "user"
    return Turn(id=turn_id, speaker=speaker, role=role, text=text)


def unpacked(field: Record) -> Record:
    """Parse a list or object that was saved as text, in JSON or as a Python literal. Nothing is run."""
    if not isinstance(field.value, str):
        return field
    try:
        try:
            value = json.loads(field.value)
        except json.JSONDecodeError:
            if len(field.value) > _LONGEST_LITERAL:
                limit = f"{_LONGEST_LITERAL:,} characters"
                raise field.error(f"it is not JSON, and a Python literal is limited to {limit}.") from None
            value = json.loads(json.dumps(ast.literal_eval(field.value.strip())))
        return Record(clean(value), field.where)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise field.error(f"{field.value[:40]!r} is neither JSON nor a plain Python literal.") from None


class Tally(Counter[str]):
    """Counts each repair or omission, keyed by the text of its note."""

    own_notes: tuple[str, ...] = ()  # What the data says about itself.

    def noted(self, identity: Identity) -> Identity:
        notes = (f"{what}: {count:,}." for what, count in sorted(self.items()) if count)
        return replace(identity, notes=(*identity.notes, *self.own_notes, *notes))
