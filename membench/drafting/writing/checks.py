"""Decides whether a model-written question is kept: first by its text, then by having it answered."""

from collections.abc import Sequence
from enum import StrEnum

from membench.drafting.questions import NO_ANSWER, DraftQuestion, Evidence
from membench.drafting.writing.later import stands
from membench.errors import CallFailed
from membench.models.interface import Models
from membench.models.tokens import truncate_to_tokens
from membench.records import Case, Hit, Question
from membench.scoring.context import render_context
from membench.scoring.judge import judge_answer
from membench.scoring.prompts import READER_PROMPTS, fill, one_line
from membench.scoring.rules import Rules
from membench.scoring.text import lexical_match, words_of
from membench.spec import JudgeSpec

READER_TOKENS = 100
_SEARCHED_TURNS = 10
_SEARCHED_TURN_TOKENS = 300
_SAME_QUESTION = 0.8  # The share of words in common.
_FILLER = set("a an the my your his her their in on at to of and is s".split())  # noqa: SIM905


class Drop(StrEnum):
    """Why a question was not kept."""

    NONE_FOUND = "the model found nothing to ask"
    UNREADABLE = "the reply could not be read"
    NO_EVIDENCE = "its evidence does not exist"
    ONE_STEP = "a two-step question cites one message"
    GIVES_ANSWER = "it gives its answer away"
    DUPLICATE = "it repeats another question"
    NOT_ANSWERED = "the reader could not answer it from the evidence"
    NO_OLD_VALUE = "a question about a change cites no earlier value"
    CORRECTED = "a later message may have changed its answer"
    GUESSABLE = "the reader answered it with no memory"
    HAS_ANSWER = "it was meant to have no answer, but the reader found one"
    CALL_FAILED = "a model call failed"


def gives_answer_away(question: DraftQuestion) -> bool:
    wanted = set(words_of(question.answer)) - _FILLER
    return not question.unanswerable and wanted <= set(words_of(question.text))


def repeats(question: DraftQuestion, other: DraftQuestion) -> bool:
    """Whether two questions have nearly the same words, or the same answer from the same message."""
    if question.person != other.person:
        return False
    words, others = (set(words_of(each.text)) for each in (question, other))
    if len(words & others) >= _SAME_QUESTION * len(words | others):
        return True
    same_answer = lexical_match(question.answer, other.answer) or lexical_match(other.answer, question.answer)
    return same_answer and not set(question.evidence).isdisjoint(other.evidence)


def reader_prompt(question: str, turns: Sequence[Evidence], today: str | None) -> str:
    hits = (Hit(one_line(f"{turn.speaker}: {turn.text}"), date=turn.date) for turn in turns)
    context = render_context(hits) or "(none)"
    return fill(READER_PROMPTS["short"], context=context, question=question, date=today or "unknown")


class ReaderCheck:
    """Has the model answer as a run's reader would, and judges it as a run's judge would."""

    def __init__(self, models: Models, model: str) -> None:
        self._models, self._model = models, model

    def fault(self, question: DraftQuestion, searched: Sequence[Evidence], later: str | None) -> Drop | None:
        """Return why a question must be dropped, or None to keep it.

        For an unanswerable question, `searched` holds the turns likeliest to answer it. For another, `later`
        is its `later_prompt`.
        """
        if question.unanswerable:
            return None if self._answers_rightly(question, searched) else Drop.HAS_ANSWER
        if not self._answers_rightly(question, question.evidence):
            return Drop.NOT_ANSWERED
        if self._answers_rightly(question, ()):
            return Drop.GUESSABLE
        if later is None:
            return None
        reply = self._models.chat(self._model, later, parse=str.strip, max_tokens=READER_TOKENS).value
        return None if stands(reply) else Drop.CORRECTED

    def _answers_rightly(self, question: DraftQuestion, turns: Sequence[Evidence]) -> bool:
        prompt = reader_prompt(question.text, turns, max((turn.date or "" for turn in turns), default=None))
        answer = self._models.chat(self._model, prompt, parse=str.strip, max_tokens=READER_TOKENS).value
        if words_of(answer) == words_of(NO_ANSWER):
            return question.unanswerable
        if words_of(answer) == words_of(question.answer):
            return True
        asked = Question("", question.text, "", question.answer, unanswerable=question.unanswerable)
        judgment = judge_answer(
            Rules(), JudgeSpec(models=(self._model,)), self._models, asked, answer, salt=""
        )
        if judgment.verdict == "unjudged":
            raise CallFailed(judgment.error)
        return judgment.verdict == "correct"


def likeliest_turns(history: Case, question: str) -> list[Evidence]:
    """Return the turns of the whole history that keyword search finds for the question."""
    from membench.adapters.baselines.search.lexical import LexicalIndex

    turns = [(session, turn) for session in history.sessions for turn in session["turns"]]
    best = LexicalIndex([turn["text"] for _, turn in turns]).top(question, _SEARCHED_TURNS)
    return [
        Evidence(
            turn["id"],
            turn["speaker"],
            session["date"],
            truncate_to_tokens(turn["text"], _SEARCHED_TURN_TOKENS),
        )
        for session, turn in (turns[at] for at, _ in best)
    ]
