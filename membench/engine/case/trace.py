"""Follows a question's answer on its way to the reader: said, stored, retrieved and shown."""

from collections.abc import Sequence

from membench.records import Question
from membench.scoring.content import ContentTest


def trace_answer(
    content: ContentTest,
    question: Question,
    *,
    stored: Sequence[str] | None,
    retrieved: Sequence[str] | None,
    shown: Sequence[str],
) -> dict[str, float]:
    """Score whether the evidence was stored, retrieved and shown. Pass None for a hidden stage.

    What reached a stage passed those before it, even if a listing leaves it out.
    """
    if question.unanswerable or not (question.evidence or question.evidence_sessions):
        return {}
    sought = content.sought(question)
    if sought is None:
        return {"words_tell": 0.0}
    reached = sought.found_in(shown)
    scores = {"words_tell": True, "answer_shown": reached}
    if retrieved is not None:
        scores["answer_retrieved"] = reached = reached or sought.found_in(retrieved)
    if stored is not None:
        scores["answer_stored"] = reached = reached or sought.found_in(stored)
        if question.outdated:
            older = content.outdated(question)
            scores["only_older_stored"] = not reached and any(value.found_in(stored) for value in older)
    return {name: float(value) for name, value in scores.items()}
