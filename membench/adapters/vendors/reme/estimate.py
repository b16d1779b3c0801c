"""Estimates ReMe's model calls, from the sizes of its requests and the steps that its prompts prescribe.

A model that writes several digests a night costs more.
"""

from membench.adapters.protocol import CallEstimate
from membench.adapters.support.chunking import turn_tokens
from membench.records import Turn

# The tokens of each agent's instructions and tool definitions in ReMe 0.4, which every step sends again.
_WRITE, _TAG, _EXTRACT, _INTEGRATE = 900, 915, 1690, 2020
_TURN_HEADING = 9  # A turn's time, in a prompt.
_TURN_RECORD = 65  # The JSON around a turn, which is embedded with it.
_MOST_UNITS = 5  # ReMe's limit for one night.
# Assumed, since the model decides: a note is half its session, up to this, and yields one unit.
_LONGEST_NOTE = 600
_STEP_REPLY = 40


def chat_calls(model: str, parts: list[list[Turn]], nights: int) -> CallEstimate:
    """Estimate the chat calls for noting `parts`, which are sessions or pieces of them, and for `nights`."""
    notes = len(parts)
    note = sum(map(_note_tokens, parts)) // max(notes, 1)
    dialogue = sum(turn_tokens(turn) + _TURN_HEADING for part in parts for turn in part)
    consolidated = max(notes - 1, 0) if nights else 0  # No night follows the last session.
    units = min(consolidated, _MOST_UNITS * nights)
    agents = [  # How often each runs, its steps, its instructions, and its later steps that carry a note.
        (notes, 2, _WRITE, 1),  # Write, report.
        (nights, 1, _EXTRACT, 0),
        (units, 3, _INTEGRATE, 1),  # Search, write, report.
        (notes + units, 3, _TAG, 2),  # Read, update, report.
    ]
    calls = sum(runs * steps for runs, steps, _, _ in agents)
    read = sum(runs * (steps * fixed + carrying * note) for runs, steps, fixed, carrying in agents)
    written = calls * _STEP_REPLY + (notes + units) * note
    return CallEstimate(model, calls, read + 2 * dialogue + consolidated * note, written)


def embedded_tokens(parts: list[list[Turn]]) -> int:
    """Estimate the tokens that are embedded: the raw dialogue, and a note and a digest for each part."""
    dialogue = sum(turn_tokens(turn) + _TURN_RECORD for part in parts for turn in part)
    return dialogue + 2 * sum(map(_note_tokens, parts))


def _note_tokens(part: list[Turn]) -> int:
    return min(sum(map(turn_tokens, part)) // 2, _LONGEST_NOTE)
