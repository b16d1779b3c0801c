"""Formats a turn for a memory system that has no field for its speaker or date."""

from membench.records import Hit, Session, Turn


def turn_text(turn: Turn) -> str:
    return f"{turn['speaker']}: {turn['text']}"


def dated_text(session: Session, turn: Turn) -> str:
    """`[2023-05-08 13:56] speaker: text`, or just `speaker: text` where the data has no date."""
    date = session["date"]
    return f"[{date[:16].replace('T', ' ')}] {turn_text(turn)}" if date else turn_text(turn)


def turn_hit(session: Session, turn: Turn, score: float | None = None) -> Hit:
    return Hit(dated_text(session, turn), (turn["id"],), score, session["date"])
