"""Keyword search over single turns: the baseline that every memory system has to beat."""

from typing import ClassVar

from membench.adapters.history import History
from membench.adapters.protocol import AdapterInfo, Context, Traits
from membench.adapters.turns import turn_hit, turn_text
from membench.records import Hit, Query, Session


class Bm25(History):
    name = "bm25"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "BM25", "Keyword search over single turns. Needs no key and no network.", sdk="bm25s"
    )
    traits = Traits(thread_safe=True, reopenable=True)

    def open(self, context: Context) -> None:
        super().open(context)
        self._build_index()

    def load_sessions(self, sessions: list[Session]) -> None:
        super().load_sessions(sessions)
        self._build_index()

    def search(self, query: Query) -> list[Hit]:
        return [turn_hit(*self.turns[at], score) for at, score in self._index.top(query.text, query.k)]

    def _build_index(self) -> None:
        from membench.adapters.lexical import LexicalIndex

        self._index = LexicalIndex([turn_text(turn) for _, turn in self.turns])
