"""Defines how questions are posed and scored. A benchmark overrides what it does differently."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from membench.records import Case, Question, Retrieval
from membench.scoring import prompts
from membench.scoring.interface import Grade, Judge
from membench.scoring.retrieval import retrieval_scores
from membench.scoring.text import lexical_match, token_f1


@dataclass(frozen=True)
class Totals:
    """One system's figures over a judged run."""

    variant: str | None
    accuracy: float
    category_accuracy: Mapping[str, float]
    mean_search_s: float | None


class Rules:
    headline: ClassVar[str] = "accuracy"  # The metric that ranks a judged run.
    keyless_headline: ClassVar[str | None] = None  # The same without a model, if not found-or-missed.
    answer_tokens: ClassVar[int] = 512  # The longest reply a reader may give.
    multiple_choice: ClassVar[bool] = False  # Only the reader sees the options, and no judge is asked.
    asks_in_time: ClassVar[bool] = False  # A question sees no message that is dated after it.
    # By answer style, with {context}, {question} and {date}.
    reader_prompts: ClassVar[Mapping[str, str]] = prompts.READER_PROMPTS
    # By name. Those used through `Judge.verdict` have {question}, {gold} and {prediction}.
    judge_prompts: ClassVar[Mapping[str, str]] = prompts.JUDGE_PROMPTS
    # The judge prompts whose gold is an answer like the prediction, not a rubric or a reason to decline.
    # The lenient style, the double check and a prompt file apply to these alone.
    comparing_prompts: ClassVar[tuple[str, ...]] = ("default",)
    # Where there are none of those, a prompt file replaces these. It needs the same placeholders.
    rubric_prompts: ClassVar[tuple[str, ...]] = ()

    def pose(self, question: Question) -> str:
        """Word the question for the reader. Memory systems are searched with the bare text."""
        return question.text

    def score_retrieval(self, question: Question, case: Case, retrieval: Retrieval) -> dict[str, float]:
        """Score a search, leaving out what cannot be known. Register each metric in `scoring.metrics`."""
        return retrieval_scores(question, case, retrieval)

    def sought_phrases(self, question: Question) -> list[str]:
        """List what retrieved text must hold for a lexical match. Empty if no text could show the answer."""
        return [question.gold]

    def score_text(self, question: Question, text: str) -> dict[str, float]:
        """Score the lexical match, alike for retrieved text and for a system's own answer."""
        phrases = [] if question.unanswerable else self.sought_phrases(question)
        return {"lexical_match": float(all(lexical_match(each, text) for each in phrases))} if phrases else {}

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        """Score an answer by the metrics that need no judge."""
        return {} if question.unanswerable else {"f1": token_f1(answer, question.gold)}

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        prompt = "unanswerable" if question.unanswerable else "default"
        right = judge.verdict(prompt, question=question.text, gold=question.gold, prediction=answer)
        return Grade(float(right))

    def for_probing(self, question: Question) -> Question:
        """Recast a question so that it takes one verdict, and its gold is a plainly right answer to it."""
        return replace(question, gold="Not mentioned") if question.unanswerable else question

    def derived_metrics(self, totals: Totals) -> dict[str, float]:
        """Compute the metrics that are no mean over questions, such as a mean of category means."""
        return {}
