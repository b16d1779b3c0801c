"""Retrieves, answers and judges one question, storing each stage as it ends."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from membench.adapters.protocol import Traits
from membench.engine.case.case_memory import CaseMemory
from membench.engine.case.leaks import LeakDetector
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.reader import Reader, Reading, total
from membench.engine.case.reader_context import Holdings, Limits, ReaderContext, hits_to_ask_for
from membench.engine.case.resources import RunResources, report_error
from membench.engine.case.trace import trace_answer
from membench.engine.scheduling.scheduler import Step
from membench.engine.scheduling.tasks import Item
from membench.errors import Halt, ProcessDied, StoreError
from membench.models.tokens import estimate_tokens, truncate_to_tokens
from membench.records import Hit, Phase, Query, Question
from membench.scoring.judge import judge_answer, judging_notes, longest_own_answer
from membench.scoring.own_answers import RECITES, score_own_answer
from membench.scoring.prompts import LONGEST_PREDICTION
from membench.store.changes import ExcerptChange, ResultChange, VerdictChange, WarningsChange, pack

log = logging.getLogger(__name__)


class QuestionRun:
    """Runs one question's unfinished stages."""

    def __init__(
        self,
        resources: RunResources,
        item: Item,
        question: Question,
        history: MaskedHistory,
        leaks: LeakDetector,
    ) -> None:
        self.needs_memory = item.stage == "search"
        self._resources = resources
        self._item = item
        self._question = question
        self._history = history
        self._leaks = leaks
        self._phase: Phase = "search"
        self._scores = item.saved.scores if item.saved else {}

    def run(self, memory: CaseMemory | None = None, holdings: Holdings | None = None) -> Step | None:
        """Retrieve and answer. Return the step that judges the answer, or None if there is no answer."""
        key = self._item.key
        try:
            answer = self._answer(memory, holdings)
        except (Halt, StoreError):
            raise
        except Exception as error:
            message = report_error(self._resources, error, f"{key.system} failed on {key.question_id}")
            if isinstance(error, ProcessDied):
                message += f" The question was {key.question_id}."
            self.fail(self._phase, message)
            return None
        return None if answer is None else partial(self._judge, answer)

    def fail(self, phase: Phase, message: str) -> None:
        self._store("error", {"error": message, "error_phase": phase})

    def store_excerpt(self) -> None:
        owner = (self._item.key.run_id, self._question.id)
        if owner not in self._resources.excerpted:
            self._resources.excerpted.add(owner)
            self._resources.sink.put(ExcerptChange(*owner, self._history.excerpt(self._question)))

    @property
    def _traits(self) -> Traits:
        return self._resources.systems[self._item.key.system].traits

    @property
    def _hits_asked(self) -> int:
        return hits_to_ask_for(self._resources.spec, self._traits, self._item.k, self._item.context_tokens)

    def _answer(self, memory: CaseMemory | None, holdings: Holdings | None) -> str | None:
        saved, reader = self._item.saved, self._resources.reader
        if saved is not None:
            return (
                self._read(reader, saved.context) if reader and self._item.stage == "answer" else saved.answer
            )
        assert memory is not None
        if self._traits.answers_itself:
            return self._ask_the_system(memory, holdings)
        if reader and reader.agentic:
            return self._explore(reader, memory, holdings)
        hits, seconds = self._search(memory, self._question.text)
        context = self._context(hits, self._item.k, self._question.text)
        self._store("retrieved" if reader else "done", *self._retrieved(context, seconds, holdings))
        self.needs_memory = False
        return self._read(reader, context.text) if reader else None

    def _ask_the_system(self, memory: CaseMemory, holdings: Holdings | None) -> str:
        self._phase = "answer"
        question = self._question
        whole, seconds = memory.answer(
            self._item.key.run_id, Query(question.text, self._hits_asked, question.asked_at)
        )
        leaked = not self._traits.plain_computation and self._leaks.in_answer(whole, question.text)
        answer = self._history.recitations.cut(whole, self._hits_asked)
        if recited := answer != whole:
            key = self._item.key
            self._resources.sink.put(WarningsChange(key.run_id, [f"{key.system} {RECITES}"]))
        budget = self._item.context_tokens
        scores = score_own_answer(self._resources.rules, question, answer, budget, leaked=leaked)
        # An answer may be one word, so the question is its setting.
        shown = [] if leaked else [f"{question.text} {truncate_to_tokens(answer, budget)}"]
        stored = holdings.texts if holdings else None
        scores |= trace_answer(self._history.content, question, stored=stored, retrieved=None, shown=shown)
        counts = {"leaks": int(leaked), "hits_cut": int(recited or estimate_tokens(answer) > budget)}
        blobs = {"trace_key": {"reply": whole}} if recited else {}
        self._store("done", {"answer": answer, "answer_s": seconds, "scores": scores} | counts, blobs)
        self.needs_memory = False
        return answer

    def _read(self, reader: Reader, context: str) -> str:
        self._phase = "answer"
        models = self._resources.models(*self._item.key[:2], "answer")
        reading = reader.read(models, self._question, self._history.date_of(self._question), context)
        return self._store_reading(reader, reading, context, {}, {})

    def _explore(self, reader: Reader, memory: CaseMemory, holdings: Holdings | None) -> str:
        times: list[float | None] = []
        contexts: list[ReaderContext] = []
        queries: list[str] = []

        def search(text: str) -> list[Hit]:
            self._phase = "search"
            hits, seconds = self._search(memory, text)
            times.append(seconds)
            queries.append(text)
            self._phase = "answer"
            return hits if self._traits.exempt else hits[: self._hits_asked]

        def render(hits: list[Hit]) -> str:
            k = self._item.k if self._resources.spec.fills_context else max(self._item.k, len(hits))
            contexts.append(self._context(hits, k, "\n".join(queries)))
            return contexts[-1].text

        models = self._resources.models(*self._item.key[:2], "answer")
        reading = reader.explore(
            models, self._question, self._history.date_of(self._question), search, render
        )
        context = contexts[-1]
        return self._store_reading(
            reader, reading, context.text, *self._retrieved(context, total(times), holdings)
        )

    def _search(self, memory: CaseMemory, text: str) -> tuple[list[Hit], float | None]:
        query = Query(text, self._hits_asked, self._question.asked_at)
        return memory.search(
            self._item.key.run_id, query, partial(self._history.masked_evidence, self._question)
        )

    def _context(self, hits: list[Hit], k: int, asked: str) -> ReaderContext:
        # Plain baselines and controls are ours, and their instances share nothing.
        leaks = [] if self._traits.plain_computation else self._leaks.among(hits, asked)
        limits = Limits.of(self._resources.spec, self._traits, k, self._item.context_tokens)
        return ReaderContext(hits, self._history, limits, leaks)

    def _retrieved(
        self, context: ReaderContext, seconds: float | None, holdings: Holdings | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        columns = context.columns(self._question, self._resources.rules, holdings)
        columns["search_s"] = seconds
        self._scores = columns["scores"]
        blobs: dict[str, Any] = {"hits_key": context.stored_hits(self._question)}
        return columns, blobs | ({"context_key": context.text} if self._resources.reader else {})

    def _store_reading(
        self, reader: Reader, reading: Reading, context: str, columns: dict[str, Any], blobs: dict[str, Any]
    ) -> str:
        blobs = blobs | {"trace_key": reading.trace(context)}
        return self._store_answer(reader.answer(reading), columns | reading.columns(), blobs)

    def _store_answer(self, answer: str, columns: dict[str, Any], blobs: dict[str, Any]) -> str:
        scores = self._scores | self._resources.rules.score_answer(self._question, answer)
        self._store("done", columns | {"answer": answer, "scores": scores}, blobs)
        self.needs_memory = False
        return answer

    def _store(self, status: str, columns: dict[str, Any], blobs: dict[str, Any] | None = None) -> None:
        packed = {column: pack(value) for column, value in (blobs or {}).items()}
        keys = {column: key for column, (key, _) in packed.items()}
        columns = {"status": status, "error": None, "error_phase": None} | columns | keys
        self._resources.sink.put(ResultChange(self._item.key, columns, dict(packed.values())))

    def _judge(self, answer: str) -> None:
        resources, key = self._resources, self._item.key
        judge, number = resources.assignment.judge, resources.assignment.pass_number
        if judge is None or number is None:
            return
        # An identical run may reuse first verdicts; a further pass is always asked afresh.
        salt = "" if number == 1 else f"{key.run_id}/{number}"
        models = resources.models(key.run_id, key.system, "judge")
        longest = LONGEST_PREDICTION
        if self._item.own_answer:
            longest = longest_own_answer(resources.rules, resources.spec.answer_tokens)
        judgment = judge_answer(
            resources.rules, judge, models, self._question, answer, salt=salt, longest=longest
        )
        if judgment.error:
            judgment = replace(judgment, error=resources.scrub(judgment.error))
            log.warning("%s is unjudged on %s: %s", key.system, key.question_id, judgment.error)
        if notes := judging_notes(key.system, judgment, longest):
            resources.sink.put(WarningsChange(key.run_id, notes))
        resources.sink.put(VerdictChange(key, number, judgment))
