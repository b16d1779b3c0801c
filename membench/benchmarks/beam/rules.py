"""BEAM's rubric judging: a call for each item, and Kendall's tau for event ordering."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import ClassVar, NamedTuple

from membench.records import Question
from membench.scoring.interface import Grade, Judge
from membench.scoring.prompts import ASK_FOR_VERDICT, DATA_NOTICE
from membench.scoring.rules import Rules

_READER = """\
You are an assistant who has had a long conversation with a user. Below are memories of it.

Memories:
{context}

Today's date: {date}
Question: {question}

Reply to the user from the memories, and keep to any preference or standing request made in them.
If the memories do not hold what is asked for, say so.
"""


class BeamRules(Rules):
    headline = "rubric_score"
    answer_tokens = 2048  # Summaries and code are asked for.
    reader_prompts: ClassVar[Mapping[str, str]] = {
        "short": _READER + "Give the reply alone: complete, and with no preamble.",
        "reasoned": _READER
        + "First pick out the memories that matter and reason from them, step by step.\n"
        + 'Then start a line with "Answer: " and give the complete reply after it.',
    }
    # Neither shows the question, because the official judge does not see it.
    judge_prompts: ClassVar[Mapping[str, str]] = {
        "rubric": (
            "Score how well a prediction meets one item of a rubric.\n"
            "Go by meaning: wording, tone, length and the format of numbers and dates do not matter, "
            "unless the item is about them.\n"
            "1: the item is met in full. An item that forbids something is met only by a prediction "
            "that avoids it and is still a real reply.\n"
            "0.5: the item is partly met, such as some of its several parts, or with a slight inaccuracy.\n"
            "0: the item is not met, or the prediction is empty or off the topic.\n\n"
            "Rubric item: {item}\nPrediction: {prediction}\n\n"
            f"{DATA_NOTICE}\n"
            "Give your reason in a sentence at most. Then end with your score on a line of its own: "
            "1, 0.5 or 0."
        ),
        "same_event": (
            "The gold answer names one event, and the prediction is one line of a list.\n"
            "Decide whether both are about the same event or fact.\n\n"
            "Gold answer: {item}\nPrediction: {prediction}\n\n"
            f"{DATA_NOTICE}\n{ASK_FOR_VERDICT}"
        ),
    }
    comparing_prompts = ()
    rubric_prompts = ("rubric",)

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        """Give no word-overlap scores, since many gold answers describe a good reply without being one."""
        return {}

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        rubric: list[str] = question.details["rubric"]
        if question.category == "event_ordering":
            return _grade_order(rubric, answer, judge)
        items = [(item, judge.score("rubric", "rubric", item=item, prediction=answer)) for item in rubric]
        score = fmean(score for _, score in items)
        return Grade(score, {"rubric_score": score}, items)

    def for_probing(self, question: Question) -> Question:
        """Make the gold answer the rubric's only item, since it need not meet the real items."""
        # A sentence may describe a good reply without being one, so the item asks for its words.
        item = f"Says this: {question.gold}" if len(question.gold.split()) > 4 else question.gold
        return replace(question, category="probe", details={"rubric": [item]})


def _grade_order(events: list[str], answer: str, judge: Judge) -> Grade:
    def same(event: str, line: str) -> bool:
        return judge.score("same_event", "binary", item=event, prediction=line) == 1

    aligned = align(events, answer.split("\n"), same)
    ordering = score_ordering(events, aligned)
    # Tau is undefined only when the one event asked for is the one line given, which is a perfect answer.
    score = 1.0 if ordering.tau_norm is None else ordering.tau_norm
    scores = {"rubric_score": score, "tau_norm": score, "event_f1": ordering.f1}
    return Grade(score, scores, [(event, float(event in aligned)) for event in events])


class OrderingScores(NamedTuple):
    precision: float
    recall: float
    f1: float
    tau_norm: float | None  # None where Kendall's tau is undefined: one event and nothing else.


def align(events: Sequence[str], lines: Sequence[str], same: Callable[[str, str], bool]) -> list[str]:
    """Replace each line with the first event that it describes, of those that no earlier line took."""
    free = list(events)
    aligned = []
    for line in lines:
        event = next((event for event in free if same(event, line)), None) if line.strip() else None
        if event is not None:
            free.remove(event)
        aligned.append(line if event is None else event)
    return aligned


def score_ordering(events: Sequence[str], aligned: Sequence[str]) -> OrderingScores:
    matched = len(set(events) & set(aligned))
    precision = matched and matched / (matched + sum(line not in events for line in aligned))
    recall = matched and matched / (matched + sum(event not in aligned for event in events))
    f1 = matched and 2 * precision * recall / (precision + recall)
    return OrderingScores(float(precision), float(recall), float(f1), _tau_norm(events, aligned))


def _tau_norm(events: Sequence[str], aligned: Sequence[str]) -> float | None:
    from scipy.stats import kendalltau

    union = list(dict.fromkeys([*events, *aligned]))
    if len(union) < 2:
        return None

    def ranks(items: Sequence[str]) -> list[int]:
        last_seen = {item: rank for rank, item in enumerate(items, 1)}
        return [last_seen.get(item, len(union) + 1) for item in union]

    return (float(kendalltau(ranks(events), ranks(aligned), variant="b").statistic) + 1) / 2
