"""ConvoMem's judging rules, which depend on the question's category."""

from collections.abc import Mapping
from typing import ClassVar

from membench.records import Question
from membench.scoring.interface import Grade, Judge
from membench.scoring.prompts import READER_PROMPTS, verdict_prompt
from membench.scoring.rules import Rules

_BY_RUBRIC = ("preference", "implicit_connection")
_ADVICE = (
    "\nA request for advice or a recommendation gets a few sentences, which use everything relevant that "
    "the memories say about the user."
)
_USER_FACTS = (
    "Decide whether a prediction answers a question about what a user said. The question is followed by "
    "the user's messages that hold the answer.\n"
    "It passes if its main answer is the gold one, in any words, with or without correct extra detail. "
    "It fails if it contradicts the gold answer, confuses the facts or does not answer.\n"
)


class ConvoMemRules(Rules):
    reader_prompts: ClassVar[Mapping[str, str]] = {
        style: prompt + _ADVICE for style, prompt in READER_PROMPTS.items()
    }
    judge_prompts: ClassVar[Mapping[str, str]] = {
        "default": verdict_prompt(
            "Decide whether a prediction holds every fact of the gold answer that the question asks for.\n"
            "Other wording passes, and so does correct extra detail. What the gold answer adds unasked may "
            "be left out. It fails if it lacks a fact that is asked for, or contradicts the gold answer."
        ),
        "user_fact": verdict_prompt(_USER_FACTS + "It also fails if it misses the message's key fact."),
        "user_facts": verdict_prompt(
            _USER_FACTS + "It must reflect most of the messages. A small omission does not matter."
        ),
        "rubric": verdict_prompt(
            "The gold answer below is a rubric for a reply to the question.\n"
            "The prediction passes only if it meets every criterion and shows that it knows the user's "
            "situation. Meeting some of the criteria fails."
        ),
        "abstention": verdict_prompt(
            "The conversations do not hold the answer to the question below.\n"
            "The prediction passes if it says that it does not know or was not told, or asks for more "
            "information. It may add what is known. It fails if it supplies an answer, however plausible."
        ),
    }
    comparing_prompts = ("default", "user_fact", "user_facts")

    def sought_phrases(self, question: Question) -> list[str]:
        return [] if question.category in _BY_RUBRIC else [question.gold]

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        """Give no word-overlap scores where the gold answer is a rubric."""
        return {} if question.category in _BY_RUBRIC else super().score_answer(question, answer)

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        prompt, asked = "default", question.text
        if question.unanswerable:
            prompt = "abstention"
        elif question.category in _BY_RUBRIC:
            prompt = "rubric"
        elif question.category == "user" and (messages := question.details["messages"]):
            prompt = "user_facts" if len(messages) > 1 else "user_fact"
            asked += "".join(f"\nThe user said: {message}" for message in messages)
        right = float(judge.verdict(prompt, question=asked, gold=question.gold, prediction=answer))
        return Grade(right, {"abstention_accuracy": right} if question.unanswerable else {})
