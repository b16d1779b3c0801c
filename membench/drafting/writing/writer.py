"""Drafts and checks questions in rounds, until enough are kept or the excerpts run out."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from membench.drafting.logs import Logs
from membench.drafting.questions import NO_ANSWER, DraftQuestion, Evidence
from membench.drafting.writing.checks import Drop, ReaderCheck, gives_answer_away, likeliest_turns, repeats
from membench.drafting.writing.excerpts import SourceExcerpt
from membench.drafting.writing.later import later_prompt
from membench.drafting.writing.prompt import WRITER_TOKENS, read_proposal, writer_prompt
from membench.errors import CallFailed
from membench.models.interface import Models
from membench.records import Progress
from membench.scoring.text import words_of

TRIES_PER_QUESTION = 3
_LARGEST_ROUND = 24


@dataclass
class WrittenQuestions:
    questions: list[DraftQuestion] = field(default_factory=list)
    dropped: Counter[Drop] = field(default_factory=Counter)
    last_failure: str = ""


class QuestionWriter:
    """Has a model write questions, and checks them.

    Results are taken in the excerpts' order, so that a resumed draft asks the same things and finds them
    cached.
    """

    def __init__(self, logs: Logs, models: Models, model: str, pool: Executor) -> None:
        self._logs, self._models, self._model, self._pool = logs, models, model, pool
        self._check = ReaderCheck(models, model)
        self._written = WrittenQuestions()

    def write(self, excerpts: Sequence[SourceExcerpt], wanted: int, progress: Progress) -> WrittenQuestions:
        kept, tried = self._written.questions, 0
        progress("Writing questions", 0, wanted)
        while len(kept) < wanted and tried < len(excerpts):
            batch = excerpts[tried : tried + min(wanted - len(kept), _LARGEST_ROUND)]
            tried += len(batch)
            checks: list[tuple[DraftQuestion, Callable[[], Drop | None]]] = []
            for excerpt, proposed in zip(batch, self._pool.map(self._propose, batch), strict=True):
                if isinstance(proposed, Drop):
                    self._written.dropped[proposed] += 1
                elif any(repeats(proposed, other) for other in (*kept, *(each for each, _ in checks))):
                    self._written.dropped[Drop.DUPLICATE] += 1
                else:
                    against = self._rest_of_history(proposed, excerpt)
                    checks.append((proposed, self._pool.submit(self._fault, proposed, *against).result))
            for question, result in checks:
                if fault := result():
                    self._written.dropped[fault] += 1
                else:
                    kept.append(replace(question, id=f"{question.person}#written-{len(kept) + 1}"))
                progress("Writing questions", len(kept), wanted)
        return self._written

    def _propose(self, excerpt: SourceExcerpt) -> DraftQuestion | Drop:
        try:
            # Read after caching: an unreadable reply is a result too, and a resume must not pay for it again.
            reply = self._models.chat(
                self._model, writer_prompt(excerpt), parse=str, max_tokens=WRITER_TOKENS
            )
            proposal = read_proposal(reply.value)
        except CallFailed as failure:
            return self._failed(failure)
        except ValueError:
            return Drop.UNREADABLE
        if proposal is None:
            return Drop.NONE_FOUND
        exists = all(1 <= number <= len(excerpt.turns) for number in proposal.evidence)
        cited = tuple(excerpt.turns[number - 1] for number in proposal.evidence) if exists else ()
        question = DraftQuestion(
            "", excerpt.person, excerpt.category, "model", proposal.text, proposal.answer
        )
        if question.unanswerable:
            return replace(question, answer=NO_ANSWER, misleading=cited)
        if not cited or words_of(proposal.answer) == words_of(NO_ANSWER):
            return Drop.NO_EVIDENCE
        if question.category == "two_step" and len(cited) < 2:
            return Drop.ONE_STEP
        if question.category == "changed":
            # A model may cite the old value as evidence too.
            old = [number for number in proposal.outdated if 1 <= number < proposal.evidence[-1]]
            if not old:
                return Drop.NO_OLD_VALUE
            question = replace(question, outdated=tuple(excerpt.turns[number - 1] for number in old))
            cited = tuple(turn for turn in cited if turn not in question.outdated)
        return Drop.GIVES_ANSWER if gives_answer_away(question) else replace(question, evidence=cited)

    def _rest_of_history(
        self, question: DraftQuestion, excerpt: SourceExcerpt
    ) -> tuple[list[Evidence], str | None]:
        history = self._logs.person(question.person)
        if not question.unanswerable:
            return [], later_prompt(history, question)
        found = likeliest_turns(history, question.text)
        return list({turn.id: turn for turn in (*excerpt.turns, *found)}.values()), None

    def _fault(self, question: DraftQuestion, searched: list[Evidence], later: str | None) -> Drop | None:
        try:
            return self._check.fault(question, searched, later)
        except CallFailed as failure:
            return self._failed(failure)

    def _failed(self, failure: CallFailed) -> Drop:
        self._written.last_failure = str(failure)
        return Drop.CALL_FAILED
