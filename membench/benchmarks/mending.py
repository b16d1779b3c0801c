"""What published data sets need mended, and the count of it that a scorecard discloses."""

import ast
import json
from collections import Counter
from collections.abc import Iterable

from membench.benchmarks.decoding import clean
from membench.benchmarks.fields import Record, field_key
from membench.benchmarks.protocol import Identity
from membench.benchmarks.spool import with_notes
from membench.records import Turn

_LONGEST_LITERAL = 2_000_000  # Python's parser needs about a hundred times as much memory. Real: 50,000.


class Tally(Counter[str]):
    """How often each thing was mended or left out, by the words of its note."""

    def noted(self, identity: Identity) -> Identity:
        return with_notes(identity, (f"{what}: {count:,}." for what, count in sorted(self.items()) if count))


def unique_id(wanted: str, taken: set[str]) -> str:
    """`wanted`, or else `wanted~2` and so on. The id is added to `taken`."""
    chosen, copy = wanted, 1
    while chosen in taken:
        copy += 1
        chosen = f"{wanted}~{copy}"
    taken.add(chosen)
    return chosen


def one_of(field: Record, given: str, known: Iterable[str]) -> str:
    """The known name that `given` spells."""
    names = {field_key(name): name for name in known}
    if field_key(given) not in names:
        raise field.error(f"{given[:40]!r} is none of {', '.join(names.values())}.")
    return names[field_key(given)]


def text_or_blank(record: Record, name: str) -> str:
    """A field that must be there, but may be empty."""
    text = record.text(name, default="")
    if text or field_key(name) in map(field_key, record.value):
        return text.strip()
    return record.text(name)


def chat_turn(message: Record, turn_id: str, text: str) -> Turn:
    """Whoever is not the assistant counts as the user, under the name that the data gives."""
    speaker = message.text("role").strip().lower()
    return Turn(
        id=turn_id, speaker=speaker, role="assistant" if speaker == "assistant" else "user", text=text
    )


def unpacked(field: Record) -> Record:
    """A list or object that was saved as text, in JSON or as a Python literal. Nothing in it is run."""
    if not isinstance(field.value, str):
        return field
    if len(field.value) > _LONGEST_LITERAL:
        raise field.error(f"the text is longer than the limit of {_LONGEST_LITERAL:,} characters.")
    try:
        try:
            value = json.loads(field.value)
        except json.JSONDecodeError:
            value = json.loads(json.dumps(ast.literal_eval(field.value.strip())))
        return Record(clean(value), field.where)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise field.error(f"{field.value[:40]!r} is neither JSON nor a plain Python literal.") from None
