"""Formats turns as text, and splits a history to fit a model call or a size limit without losing text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from membench.models.batching import batched
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.records import Hit, Session, Turn, moment

T = TypeVar("T")


def _frame_tokens(turn: Turn) -> int:
    return estimate_tokens(turn["speaker"]) + 4  # A role, two colons and a line break.


def turn_tokens(turn: Turn) -> int:
    return _frame_tokens(turn) + estimate_tokens(turn["text"])


def batches(session: Session, max_turns: int, max_tokens: int) -> Iterator[list[Turn]]:
    """Group a session's turns within both limits, leaving out blank ones.

    A turn that is too long for a batch is split into pieces that keep its id.
    """
    pieces: Iterator[Turn] = (
        {**turn, "text": piece}
        for turn in session["turns"]
        for piece in split_text(turn["text"], max(max_tokens - _frame_tokens(turn), 1), tokens=True)
    )
    return batched(pieces, max_turns, max_tokens, turn_tokens)


def session_batches(
    sessions: Iterable[Session], max_turns: int, max_tokens: int
) -> list[tuple[Session, list[Turn]]]:
    """Return the `batches` of all the sessions, each with the session that it comes from."""
    return [(session, batch) for session in sessions for batch in batches(session, max_turns, max_tokens)]


def split_text(text: str, limit: int, *, tokens: bool = False) -> Iterator[str]:
    """Cut a text at natural breaks into pieces of at most `limit` characters.

    With `tokens`, the limit counts tokens, the only break is a space, and blank last pieces are left out.
    """
    text = encodable(text) if tokens else text
    start, stop = 0, len(text.rstrip() if tokens else text)
    while start < stop:
        size = len(truncate_to_tokens(text[start:], limit)) if tokens else limit
        end = start + size
        if end < len(text):
            earliest = start + size // 2 + (1 if tokens else 0)
            for mark in (" ",) if tokens else ("\n", ". ", " "):
                if (found := text.rfind(mark, earliest, end)) >= 0:
                    end = found + len(mark)
                    break
        yield text[start:end]
        start = end


def split_turns(turns: Iterable[Turn], limit: int) -> list[Turn]:
    """Split turns of over `limit` characters into several with the same id, and drop blank ones."""
    return [
        {**turn, "text": piece}
        for turn in turns
        for piece in split_text(turn["text"], limit)
        if piece.strip()
    ]


def slices(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def transcripts(session: Session, limit: int) -> Iterator[str]:
    """Write the session as `speaker: text` lines, in documents of at most `limit` characters."""
    return split_text("\n".join(turn_text(turn) for turn in session["turns"] if turn["text"].strip()), limit)


def timestamp(date: str | None) -> str | None:
    """Convert a date to RFC 3339, since servers refuse one without a time and a zone."""
    return moment(date).isoformat() if date else None


def turn_text(turn: Turn) -> str:
    return f"{turn['speaker']}: {turn['text']}"


def dated_text(session: Session, turn: Turn) -> str:
    """Write a turn as `[2023-05-08 13:56] speaker: text`, without the date if the session has none."""
    date = session["date"]
    return f"[{date[:16].replace('T', ' ')}] {turn_text(turn)}" if date else turn_text(turn)


def turn_hit(session: Session, turn: Turn, score: float | None = None) -> Hit:
    return Hit(dated_text(session, turn), (turn["id"],), score, session["date"])


def encodable(text: str) -> str:
    """Replace with "?" the lone surrogates that JSON allows, and that tokenizers and databases refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()
