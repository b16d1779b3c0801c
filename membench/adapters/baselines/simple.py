"""Two baselines that an agent's author writes before choosing a memory layer. They need no model."""

import heapq
import re
from typing import ClassVar

from membench.adapters.protocol import AdapterInfo, Traits
from membench.adapters.support.chunking import turn_hit, turn_text
from membench.adapters.support.saved_sessions import TurnMemory
from membench.records import Hit, Query, Session

_WORD = re.compile(r"\w+")


class Recent(TurnMemory):
    name = "recent"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Recent turns", "The last k turns, whatever the question: a sliding window. Needs no key."
    )
    traits = Traits(thread_safe=True, plain_computation=True, reopenable=True, shares_store=False)

    def search(self, query: Query) -> list[Hit]:
        return [turn_hit(session, turn) for session, turn in self.turns[: -query.k - 1 : -1]]


class WordOverlap(TurnMemory):
    name = "word-overlap"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Word overlap", "The turns that share the most words with the question, unweighted. Needs no key."
    )
    traits = Traits(thread_safe=True, plain_computation=True, reopenable=True, shares_store=False)

    def __init__(self) -> None:
        super().__init__()
        self._words: list[frozenset[str]] = []

    def _remember(self, sessions: list[Session]) -> None:
        super()._remember(sessions)
        self._words.extend(_words(turn_text(turn)) for _, turn in self.turns[len(self._words) :])

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self._words = [self._words[at] for at in positions]

    def search(self, query: Query) -> list[Hit]:
        """Return the turns that share the most words with the query. The later turn wins a tie."""
        asked = _words(query.text)
        best = heapq.nlargest(query.k, ((len(asked & words), at) for at, words in enumerate(self._words)))
        return [turn_hit(*self.turns[at], float(shared)) for shared, at in best if shared]


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
