"""Scores staleness for every system: by the turns that hits name, or else by the values in their text."""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

from membench.records import Case, Hit, Question, Retrieval
from membench.scoring import prompts
from membench.scoring.interface import Grade, Judge
from membench.scoring.rules import Rules
from membench.scoring.text import lexical_match

_SENTENCE_END = re.compile(r"(?<!\bDr)[.!?]\s|\n")
_WITHDRAWN = re.compile(
    r"n['’]t\b|\b(?:no longer|not|cancell?ed|g[ai]ven? up|stopped|quit|left|sold|wrong|forget|ended"
    r"|former(?:ly)?|previously|used to|retracted)\b",
    re.IGNORECASE,
)
_RETRACTED_PROMPT = prompts.verdict_prompt(
    "The user once stated a fact and later withdrew it, as the gold answer says.\n"
    "The prediction passes if it says that there is none now, or that it is not known. "
    "It fails if it is empty, or presents the withdrawn value or any other as still true."
)


class StalenessRules(Rules):
    judge_prompts: ClassVar[Mapping[str, str]] = {
        "default": prompts.JUDGE_PROMPTS["default"],
        "retracted": _RETRACTED_PROMPT,
    }

    def score_retrieval(self, question: Question, case: Case, retrieval: Retrieval) -> dict[str, float]:
        scores = super().score_retrieval(question, case, retrieval)
        if question.outdated and "superseded_served" not in scores:
            scores["superseded_served"] = float(_serves_superseded(question, retrieval.hits))
        return scores

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        # A memory that deletes a retracted fact has done right, though its reader can only decline.
        prompt = "retracted" if question.category == "retracted" else "default"
        right = judge.verdict(prompt, question=question.text, gold=question.gold, prediction=answer)
        return Grade(float(right))


def _serves_superseded(question: Question, hits: list[Hit]) -> bool:
    current, outdated = question.details["current_value"], question.details["outdated_values"]
    values = [*outdated, current] if current else outdated
    standing = [stands for hit in hits for value, stands in _mentions(hit.text, values) if value != current]
    if current is None:
        return bool(standing) and all(standing)
    return any(standing) and not any(_states_current(question, hit, values) for hit in hits)


def _states_current(question: Question, hit: Hit, values: list[str]) -> bool:
    """Whether the hit states the current value.

    For a value that came back, its first statement does not count.
    """
    current, text = question.details["current_value"], hit.text
    if question.category != "changed_back":
        return lexical_match(current, text)
    if hit.date and hit.date[:10] < question.details["current_since"][:10]:
        return False
    for statement in question.details["earlier_statements"]:
        text = text.replace(statement, "")
    return (current, True) in _mentions(text, values)


def _mentions(text: str, values: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each value that the text names, and whether it is said to still hold.

    In "left A for B", only the words after A bear on B.
    """
    by_spelling = {value.lower(): value for value in values}
    named = re.compile(rf"\b({'|'.join(map(re.escape, by_spelling))})\b")
    for sentence in _SENTENCE_END.split(text):
        *parts, tail = named.split(sentence.lower())
        if parts:
            parts[-2] += f" {tail}"
        for words, value in zip(parts[::2], parts[1::2], strict=True):
            yield by_spelling[value], not _WITHDRAWN.search(words)
