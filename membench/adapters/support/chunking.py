"""Cuts a session into runs of turns that fit one model call."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from membench.adapters.support.turns import turn_text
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


T = TypeVar("T")


def split_text(text: str, limit: int) -> Iterator[str]:
    """Pieces of at most `limit` characters that join to `text`, cut at the most natural break."""
    start = 0
    while len(text) - start > limit:
        end = start + limit
        for mark in ("\n", ". ", " "):
            if (found := text.rfind(mark, start + limit // 2, end)) >= 0:
                end = found + len(mark)
                break
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def split_turns(turns: Iterable[Turn], limit: int) -> list[Turn]:
    """Long turns become several with the same id and speaker. Blank ones, which servers refuse, go."""
    return [
        {**turn, "text": piece}
        for turn in turns
        for piece in split_text(turn["text"], limit)
        if piece.strip()
    ]


def slices(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def transcripts(session: Session, limit: int) -> Iterator[str]:
    """The session as `speaker: text` lines, in as few documents of `limit` characters as will hold it."""
    return split_text("\n".join(turn_text(turn) for turn in session["turns"] if turn["text"].strip()), limit)


def moment(date: str) -> datetime:
    """A date with no zone is read as UTC, so that the machine's own zone cannot move it."""
    parsed = datetime.fromisoformat(date)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def timestamp(date: str | None) -> str | None:
    """RFC 3339, which servers want and a bare date is not."""
    return moment(date).isoformat() if date else None
