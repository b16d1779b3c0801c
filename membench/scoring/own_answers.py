"""Scores the answer of a system that answers itself, within the limits that a search is held to."""

from membench.models.tokens import truncate_to_tokens
from membench.records import Question
from membench.scoring.rules import Rules

RECITES = (
    "recited more than k turns, or most of the history. Such an answer is cut after its first quotation."
)


def score_own_answer(
    rules: Rules, question: Question, answer: str, budget: int, *, leaked: bool
) -> dict[str, float]:
    """Score an answer only up to the context size, or reciting the history would match every gold."""
    held = truncate_to_tokens(answer, budget)
    scores = rules.score_answer(question, answer)
    if held != answer:
        scores = {
            name: min(value, scores[name]) for name, value in rules.score_answer(question, held).items()
        }
    scores |= rules.score_text(question, held)
    return dict.fromkeys(scores, 0.0) if leaked else scores
