"""Stores the user's own labels, overrides and notes. None of them alters a judge's verdict."""

from typing import Literal

from sqlmodel import Session, col, select

from membench.errors import InputError
from membench.store.changes import ResultKey
from membench.store.database import Database
from membench.store.runs import touch
from membench.store.tables import QuestionRow, Result, Review

Label = Literal["correct", "wrong"]


def list_reviews(db: Database, run_id: str) -> list[Review]:
    """Return the user's labels on a run's answers, the oldest first."""
    query = select(Review).where(Review.run_id == run_id).order_by(col(Review.created_at))
    with db.read() as session:
        return list(session.exec(query))


def save_blind_label(db: Database, key: ResultKey, label: Label) -> None:
    """Store a blind label unless the answer has one, since a second might not be blind."""
    with db.write() as session:
        _require_answer(session, key)
        if session.get(Review, key) is None:
            session.add(Review(**key._asdict(), label=label, blind=True))
            touch(session, key.run_id)


def undo_blind_label(db: Database, key: ResultKey) -> None:
    """Remove a blind label that was a slip. Offer this only before the verdict has been shown."""
    with db.write() as session:
        review = session.get(Review, key)
        if review is not None and review.blind and not review.overrides:
            session.delete(review)
            touch(session, key.run_id)


def set_override(db: Database, key: ResultKey, label: Label, note: str = "") -> None:
    """Count the answer as `label` in the figures, unless that contradicts the user's blind label."""
    with db.write() as session:
        _require_answer(session, key)
        review = session.get(Review, key) or Review(**key._asdict(), label=label, blind=False)
        if review.blind and review.label != label:
            raise InputError(
                f"You labelled this answer {review.label} in a blind review, so it cannot be overridden "
                f"as {label} with the system and the verdict in view."
            )
        review.label, review.overrides, review.note = label, True, note
        session.add(review)
        touch(session, key.run_id)


def clear_override(db: Database, key: ResultKey) -> None:
    """Let the judge's verdict count again. A blind label stays."""
    with db.write() as session:
        review = session.get(Review, key)
        if review is None or not review.overrides:
            raise InputError(f"{key.system}'s answer to {key.question_id} has no override.")
        if review.blind:
            review.overrides, review.note = False, ""
        else:
            session.delete(review)
        touch(session, key.run_id)


def annotate_question(db: Database, run_id: str, question_id: str, flagged: bool, note: str) -> None:
    """Store the user's flag and note on a question. No figure changes, so no report reloads."""
    with db.write() as session:
        question = _question(session, run_id, question_id)
        question.flagged, question.note = flagged, note


def _question(session: Session, run_id: str, question_id: str) -> QuestionRow:
    question = session.get(QuestionRow, (run_id, question_id))
    if question is None:
        raise InputError(f"Run {run_id} has no question {question_id!r}.")
    return question


def _require_answer(session: Session, key: ResultKey) -> None:
    _question(session, key.run_id, key.question_id)
    result = session.get(Result, key)
    if result is None or result.status != "done" or result.answer is None:
        raise InputError(f"Run {key.run_id} has no answer by {key.system} to {key.question_id} to label.")
