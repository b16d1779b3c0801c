"""LongMemEval's five judging rules, and its retrieval figures under both conventions."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import ClassVar, NamedTuple

from membench.records import Case, Question, Retrieval
from membench.scoring.interface import Grade, Judge
from membench.scoring.prompts import READER_PROMPTS, verdict_prompt
from membench.scoring.retrieval import gold_sessions
from membench.scoring.rules import Rules, Totals

_PROMPT_BY_TYPE = {
    "temporal-reasoning": "temporal",
    "knowledge-update": "knowledge_update",
    "single-session-preference": "preference",
}
_HOLDS_THE_ANSWER = (
    "Decide whether a prediction holds the gold answer to a question.\n"
    "It passes if it gives that answer, something equivalent, or every step from which the answer follows. "
    "It fails if it gives only part of what the gold answer requires."
)
_ADVICE = (
    "\nWhere the question asks for advice or suggestions, the answer is a few sentences of them, "
    "fitted to what the memories say about the user."
)


class LongMemEvalRules(Rules):
    reader_prompts: ClassVar[Mapping[str, str]] = {
        style: prompt + _ADVICE for style, prompt in READER_PROMPTS.items()
    }
    judge_prompts: ClassVar[Mapping[str, str]] = {
        "default": verdict_prompt(_HOLDS_THE_ANSWER),
        "temporal": verdict_prompt(
            f"{_HOLDS_THE_ANSWER}\n"
            "A count of days, weeks, months or the like that is out by one still passes."
        ),
        "knowledge_update": verdict_prompt(
            "Decide whether a prediction holds the gold answer to a question about something that changed.\n"
            "It passes if the value it gives as the answer is the gold one, "
            "whether or not it also mentions earlier values. Otherwise it fails."
        ),
        "preference": verdict_prompt(
            "The gold answer below is a rubric: it describes the personalised reply that the user wants.\n"
            "The prediction passes if it recalls the user's personal information and uses it correctly. "
            "It need not cover the whole rubric. Otherwise it fails."
        ),
        "abstention": verdict_prompt(
            "The question below cannot be answered, and the gold answer explains why.\n"
            "The prediction passes if it recognises this, for instance by saying that the information is "
            "missing, or that something else was mentioned but not what is asked. Otherwise it fails."
        ),
    }
    comparing_prompts = ("default", "temporal", "knowledge_update")

    def score_retrieval(self, question: Question, case: Case, retrieval: Retrieval) -> dict[str, float]:
        scores = super().score_retrieval(question, case, retrieval)
        if not scores:
            return scores
        user_turns: dict[str, str] = question.details["user_evidence"]  # Turn id to session id.

        sessions = list(dict.fromkeys(session for named in retrieval.sessions for session in named))
        gold = gold_sessions(question, case)
        scores |= _named("session", sessions, gold, retrieval.k)
        scores |= _named("user_session", sessions, set(user_turns.values()), retrieval.k)
        if gold:
            scores["session_mrr"] = next((1 / rank for rank, s in enumerate(sessions, 1) if s in gold), 0.0)

        if retrieval.granularity == "turn":
            turns = _without_repeats(retrieval.turns)
            scores |= _named("turn", turns, set(question.evidence), retrieval.k)
            scores |= _named("user_turn", turns, set(user_turns), retrieval.k)
            if user_turns:
                # Only a marked turn stands for its session here, as in the official scorer.
                grouped = score_turns_as_sessions(
                    turns, user_turns, retrieval.k, lambda turn: user_turns.get(turn, turn)
                )
                scores["user_turn_to_session_recall_all"] = grouped.recall_all
        return scores

    def score_answer(self, question: Question, answer: str) -> dict[str, float]:
        """Give no word-overlap scores for a preference question, whose gold answer is a rubric."""
        return {} if _prompt(question) == "preference" else super().score_answer(question, answer)

    def grade(self, question: Question, answer: str, judge: Judge) -> Grade:
        right = judge.verdict(
            _prompt(question), question=question.text, gold=question.gold, prediction=answer
        )
        return Grade(float(right), {"abstention_accuracy": float(right)} if question.unanswerable else {})

    def derived_metrics(self, totals: Totals) -> dict[str, float]:
        by_type = totals.category_accuracy
        return {"type_averaged_accuracy": fmean(by_type.values())} if by_type else {}


def _prompt(question: Question) -> str:
    return "abstention" if question.unanswerable else _PROMPT_BY_TYPE.get(question.category, "default")


def _named(level: str, ranking: list[str], gold: set[str], k: int) -> dict[str, float]:
    """Score a ranking, and prefix the scores' names with `level`.

    With no gold there are no scores, where the official scorer would give recall_all 1.
    """
    if not gold:
        return {}
    scores = score_ranking(ranking, gold, max(k, len(ranking)), len(gold))
    return {f"{level}_{name}": value for name, value in zip(RankingScores._fields, scores, strict=True)}


def _without_repeats(turns: list[str]) -> list[str]:
    """Blank out each repeated turn, so that it takes up its rank but earns nothing."""
    seen: set[str] = set()
    ranking = []
    for turn in turns:
        ranking.append("" if turn in seen else turn)
        seen.add(turn)
    return ranking


class RankingScores(NamedTuple):
    recall_any: float
    recall_all: float
    ndcg_any: float


def score_ranking(ranking: Sequence[str], gold: Collection[str], k: int, entries: int) -> RankingScores:
    """Score the top k ids. `entries` counts the gold in the corpus, where an id may occur twice."""
    top = ranking[:k]
    found = set(gold).intersection(top)
    ideal = _gain(range(1, min(entries, k) + 1))
    actual = _gain(rank for rank, item in enumerate(top, 1) if item in found)
    return RankingScores(float(bool(found)), float(found == set(gold)), actual / ideal if ideal else 0.0)


def score_turns_as_sessions(
    ranking: Sequence[str], gold: Collection[str], k: int, group: Callable[[str], str]
) -> RankingScores:
    """Score ranked turns by their groups, reading on until k different groups have appeared."""
    groups = [group(turn) for turn in ranking]
    depth = k
    while depth < len(groups) and len(set(groups[:depth])) < k:
        depth += 1
    return score_ranking(groups, {group(turn) for turn in gold}, depth, len(gold))


def _gain(ranks: Iterable[int]) -> float:
    """Sum the discounted gains of these ranks. As in the official scorer, ranks 1 and 2 weigh the same."""
    return sum(1 / math.log2(max(rank, 2)) for rank in ranks)
