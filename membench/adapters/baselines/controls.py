"""Controls: systems that give a result its lower and upper bounds, and never win it."""

from collections.abc import Sequence
from typing import ClassVar

from membench.adapters.protocol import AdapterInfo, Traits
from membench.adapters.support.chunking import turn_hit
from membench.adapters.support.saved_sessions import TurnMemory
from membench.records import Hit, Query, Session


class NoMemory:
    name = "no-memory"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "No memory", "The reader gets no context: what guessing and prior knowledge earn."
    )
    traits = Traits(role="control", thread_safe=True, plain_computation=True, reopenable=True)

    def load_sessions(self, sessions: list[Session]) -> None:
        """Store nothing."""

    def search(self, query: Query) -> list[Hit]:
        return []


class Refuse:
    name = "refuse"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Always refuse", "Declines every question: what abstaining alone earns."
    )
    traits = Traits(
        role="control", answers_itself=True, thread_safe=True, plain_computation=True, reopenable=True
    )

    def load_sessions(self, sessions: list[Session]) -> None:
        """Store nothing."""

    def answer(self, question: str) -> str:
        return "Not mentioned in the conversation."


class FullContext(TurnMemory):
    name = "full-context"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Full context", "The reader gets the whole history, in order, with no limit on its size."
    )
    traits = Traits(
        role="control",
        thread_safe=True,
        plain_computation=True,
        reopenable=True,
        exempt=True,
        shares_store=False,
    )

    def __init__(self) -> None:
        super().__init__()
        self._hits: list[Hit] = []

    def search(self, query: Query) -> list[Hit]:
        if len(self._hits) != len(self.turns):
            self._hits = self.list_memories()
        return list(self._hits)

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self._hits = []


class Oracle(TurnMemory):
    name = "oracle"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Oracle", "The reader gets exactly the evidence: what perfect retrieval earns."
    )
    traits = Traits(
        role="control",
        thread_safe=True,
        plain_computation=True,
        reopenable=True,
        exempt=True,
        wants_evidence=True,
    )

    def search_evidence(self, query: Query, ids: Sequence[str]) -> list[Hit]:
        """Return the named turns, and every turn of the named sessions, in time order."""
        wanted = set(ids)
        return [
            turn_hit(session, turn)
            for session, turn in self.turns
            if turn["id"] in wanted or session["id"] in wanted
        ]
