"""Fits a history into a vendor's size limits without losing a character of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from membench.adapters.turns import turn_text
from membench.records import Session, Turn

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
