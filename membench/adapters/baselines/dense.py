"""Semantic search over single turns."""

from typing import ClassVar

from membench.adapters.protocol import AdapterInfo, CallEstimate, Context, Traits
from membench.adapters.support.chunking import turn_hit, turn_text, turn_tokens
from membench.adapters.support.embeddings import EMBEDDING_HELP, EmbeddingChoice, Source
from membench.adapters.support.own_models import ModelUser
from membench.adapters.support.saved_sessions import TurnMemory
from membench.records import Hit, Query, Session


class Dense(TurnMemory, ModelUser):
    name = "dense"
    info: ClassVar[AdapterInfo] = AdapterInfo(
        "Dense",
        "Embedding search over single turns. Needs no key; downloads a model once.",
        keys=("EMBEDDING_API_KEY", "EMBEDDING_BASE_URL"),
        sdk="fastembed",
        option_help={
            **EMBEDDING_HELP,
            "cache": "Reuse the vectors that earlier runs computed. Turn it off to measure true latency.",
        },
    )
    traits = Traits(thread_safe=True, reopenable=True, shares_store=False)

    def __init__(
        self, embeddings: Source = "local", embedding_model: str | None = None, cache: bool = True
    ) -> None:
        super().__init__()
        self._embedding: EmbeddingChoice = EmbeddingChoice(embeddings, embedding_model)
        self._caching = cache

    def estimate(self, sessions: list[Session], default_model: str | None) -> list[CallEstimate] | None:
        sizes = [turn_tokens(turn) for session in sessions for turn in session["turns"]]
        return self._embedding.estimate(-(-len(sizes) // 256), sum(sizes))

    def open(self, context: Context) -> None:
        from membench.adapters.baselines.search.vector_index import VectorCache, VectorIndex

        super().open(context)
        self._context, self._embedder = context, self._embedding.open(context)
        # In an audit, the cache would keep a deleted user's vectors and shorten the timings.
        self._cache = VectorCache(context, self._caching and not context.shared_workspace)
        self._vectors = VectorIndex(self._embedder, self._cache)
        self._build_index()

    def load_sessions(self, sessions: list[Session]) -> None:
        super().load_sessions(sessions)
        self._build_index()

    def search(self, query: Query) -> list[Hit]:
        from membench.adapters.baselines.search.vector_index import best_first

        scores = self._vectors.scores(query.text)
        return [turn_hit(*self.turns[at], float(scores[at])) for at in best_first(scores, query.k)]

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self._vectors.keep(positions)
        self._build_index()

    def _build_index(self) -> None:
        self._vectors.cover([turn_text(turn) for _, turn in self.turns])
