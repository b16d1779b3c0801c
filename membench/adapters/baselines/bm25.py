"""Keyword search over single turns: the baseline that every memory system has to beat."""

from typing import TYPE_CHECKING, ClassVar

from membench.adapters.protocol import AdapterInfo, Context, Traits
from membench.adapters.support.chunking import turn_hit, turn_text
from membench.adapters.support.saved_sessions import TurnMemory
from membench.records import Hit, Query, Session

if TYPE_CHECKING:
    from membench.adapters.baselines.search.lexical import LexicalIndex


class Bm25(TurnMemory):
    name = "bm25"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "BM25", "Keyword search over single turns. Needs no key and no network.", sdk="bm25s"
    )
    traits = Traits(thread_safe=True, plain_computation=True, reopenable=True, shares_store=False)

    def __init__(self) -> None:
        super().__init__()
        self._index: LexicalIndex | None = None

    def open(self, context: Context) -> None:
        super().open(context)
        self._indexed()  # Now, so that neither the import nor a reopened index counts as a search.

    def load_sessions(self, sessions: list[Session]) -> None:
        is_first = not self.turns
        super().load_sessions(sessions)
        self._index = None
        if is_first:  # Later loads wait for a search, or a stream of small ones would take quadratic time.
            self._indexed()

    def search(self, query: Query) -> list[Hit]:
        return [turn_hit(*self.turns[at], score) for at, score in self._indexed().top(query.text, query.k)]

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self._index = None

    def _indexed(self) -> "LexicalIndex":
        if self._index is None:
            from membench.adapters.baselines.search.lexical import LexicalIndex

            self._index = LexicalIndex([turn_text(turn) for _, turn in self.turns])
        return self._index
