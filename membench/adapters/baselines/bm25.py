"""Keyword search over single turns: the baseline that every memory system has to beat."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from membench.adapters.protocol import AdapterInfo, Context, Traits
from membench.adapters.support.chunking import turn_text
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
        self._warn: Callable[[str], None] = lambda _: None  # Until it is opened.
        self._hits: list[Hit] = []  # One for each indexed turn, built once and shared by all searches.

    def open(self, context: Context) -> None:
        super().open(context)
        self._warn = context.warn
        self._indexed()  # Built now, so that the import and the indexing do not count as search time.

    def load_sessions(self, sessions: list[Session]) -> None:
        is_first = not self.turns
        super().load_sessions(sessions)
        self._index = None
        if is_first:  # Later loads wait for a search, or a stream of small ones would take quadratic time.
            self._indexed()

    def search(self, query: Query) -> list[Hit]:
        found = ((self._hits[at], score) for at, score in self._indexed().top(query.text, query.k))
        return [Hit(hit.text, hit.source_ids, score, hit.date) for hit, score in found]

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self._index = None

    def _indexed(self) -> "LexicalIndex":
        if self._index is None:
            from membench.adapters.baselines.search.lexical import LexicalIndex

            self._hits = self.list_memories()
            self._index = LexicalIndex([turn_text(turn) for _, turn in self.turns])
            for warning in self._index.warnings:
                self._warn(warning)
        return self._index
