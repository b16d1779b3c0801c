"""Answers a question from its context: in one model call, or as an agent that may search again first."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

from membench.errors import InputError
from membench.models.interface import Models, Reply
from membench.records import Hit, Question
from membench.scoring.prompts import check_template, fill
from membench.scoring.rules import Rules
from membench.scoring.text import final_answer
from membench.spec import RunSpec

_SEARCH_OFFER = """

If the memories above are not enough, you may search again before you answer. To do that, think briefly \
if you need to, then end your reply with one line of this form:
SEARCH: the words to look for
Searches left: {left}. Already tried:
{tried}"""
_SEARCH_LINE = re.compile(r"^\W*SEARCH\W*:[\s*_`]*(\S.*?)[\s*_`]*\Z", re.MULTILINE)
_ROOM_TO_REASON = 1024


@dataclass
class Reading:
    """The calls that led to one answer."""

    prompt: str = ""  # The last one sent.
    replies: list[Reply[str]] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)

    def columns(self) -> dict[str, Any]:
        return {
            "answer_s": total([reply.seconds for reply in self.replies]),
            "cost_usd": total([reply.cost_usd for reply in self.replies]),
            "input_tokens": sum(reply.input_tokens for reply in self.replies),
            "output_tokens": sum(reply.output_tokens for reply in self.replies),
            "truncated": self.replies[-1].truncated,
        }

    def trace(self, context: str) -> dict[str, Any]:
        """Return the prompt, reply and searches to store. The context is cut out, as it is stored apart."""
        parts = self.prompt.split(context) if context else [self.prompt]
        return {"prompt_parts": parts, "reply": self.replies[-1].raw, "steps": self.steps}


def total(parts: list[float | None]) -> float | None:
    """Return the sum of the parts, or None if any of them is unknown."""
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


class Reader:
    def __init__(self, model: str, spec: RunSpec, rules: Rules) -> None:
        self.model = model
        self.agentic = spec.reader == "agentic"
        self.max_steps = spec.max_steps if self.agentic else 1
        self.reasons = spec.answer_style == "reasoned"
        room = _ROOM_TO_REASON if self.reasons else 0
        self.max_tokens = spec.answer_tokens or max(rules.answer_tokens, room)
        self._rules = rules
        if spec.answer_prompt is not None:
            check_template(spec.answer_prompt, ("context", "question"), "answer prompt")
        elif spec.answer_style not in rules.reader_prompts:
            raise InputError(f"{spec.benchmark} has no {spec.answer_style} answer style.")
        self._template = spec.answer_prompt or rules.reader_prompts[spec.answer_style]

    @property
    def prompts(self) -> dict[str, str]:
        return {"reader": self._template} | ({"reader_search_offer": _SEARCH_OFFER} if self.agentic else {})

    def prompt(self, question: Question, date: str, context: str) -> str:
        return fill(self._template, context=context, question=self._rules.pose(question), date=date)

    def read(self, models: Models, question: Question, date: str, context: str) -> Reading:
        reading = Reading()
        self._ask(models, self.prompt(question, date, context), reading)
        return reading

    def explore(
        self,
        models: Models,
        question: Question,
        date: str,
        search: Callable[[str], list[Hit]],
        render: Callable[[list[Hit]], str],
    ) -> Reading:
        """Search for the question, then for whatever the model asks, until it answers or runs out of steps.

        `render` gets the distinct hits of all searches, rank by rank, so that each shares in the budget.
        """
        reading = Reading()
        found: list[list[Hit]] = []
        query, thought = question.text, None
        while True:
            found.append(search(query))
            reading.steps.append({"query": query, "hits": len(found[-1]), "reply": thought})
            distinct: dict[object, Hit] = {}
            for hit in filter(None, chain.from_iterable(zip_longest(*found))):
                distinct.setdefault((hit.text, hit.source_ids), hit)
            prompt = self.prompt(question, date, render(list(distinct.values())))
            if left := self.max_steps - len(found):
                tried = "\n".join(f"- {step['query']}" for step in reading.steps)
                prompt += fill(_SEARCH_OFFER, left=str(left), tried=tried)
            thought = self._ask(models, prompt, reading)
            wanted = _SEARCH_LINE.search(thought)
            if not left or not wanted:
                return reading
            query = wanted[1]

    def answer(self, reading: Reading) -> str:
        text = reading.replies[-1].value
        return final_answer(text) if self.reasons else text

    def _ask(self, models: Models, prompt: str, reading: Reading) -> str:
        reading.prompt = prompt
        reading.replies.append(models.chat(self.model, prompt, parse=_not_empty, max_tokens=self.max_tokens))
        return reading.replies[-1].value


def _not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("the reader's reply was empty")
    return text.strip()
