"""Cuts a session into runs of turns that fit one model call."""

from collections.abc import Iterator

from membench.models.batching import batched
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.records import Session, Turn

_FRAME_TOKENS = 4  # A role, two colons and a line break.


def turn_tokens(turn: Turn) -> int:
    return estimate_tokens(turn["speaker"]) + estimate_tokens(turn["text"]) + _FRAME_TOKENS


def batches(session: Session, max_turns: int, max_tokens: int) -> Iterator[list[Turn]]:
    """A turn too long for a batch is split into pieces that keep its id. Blank turns are left out."""
    pieces = (piece for turn in session["turns"] for piece in _pieces(turn, max_tokens))
    return batched(pieces, max_turns, max_tokens, turn_tokens)


def _pieces(turn: Turn, max_tokens: int) -> Iterator[Turn]:
    room = max(max_tokens - turn_tokens({**turn, "text": ""}), 1)
    rest = turn["text"]
    while rest.strip():
        piece = truncate_to_tokens(rest, room)
        if len(piece) < len(rest) and (space := piece.rfind(" ")) > len(piece) // 2:
            piece = piece[: space + 1]
        yield {**turn, "text": piece}
        rest = rest[len(piece) :]
