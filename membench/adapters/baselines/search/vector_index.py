"""Exact cosine search over a growing list of texts."""

from collections.abc import Sequence

import numpy as np

from membench.adapters.baselines.search.vector_cache import VectorCache
from membench.adapters.support.embeddings import Embedder, Vectors


class VectorIndex:
    """An index of texts by embedding. Safe to search from several threads."""

    def __init__(self, embedder: Embedder, cache: VectorCache) -> None:
        self._embedder, self._cache = embedder, cache
        self.vectors: Vectors = np.zeros((0, 0), dtype=np.float32)

    def cover(self, texts: Sequence[str]) -> None:
        """Embed the end of `texts`, whose start is in the index already."""
        if new := texts[len(self.vectors) :]:
            added = self._cache.through(self._embedder.identity, new, self._embedder.documents)
            self.vectors = np.stack([*self.vectors, *added])

    def scores(self, query: str) -> Vectors:
        if not len(self.vectors):
            return np.zeros(0, dtype=np.float32)
        # Queries bypass the cache, so that search latency is real. Unlike BLAS, einsum sums every
        # row in the same order, so equal texts tie exactly.
        return np.asarray(np.einsum("ij,j->i", self.vectors, self._embedder.query(query)))


def best_first(scores: Vectors, k: int) -> list[int]:
    """The positions of the `k` highest scores. The earlier text wins a tie."""
    return [int(position) for position in np.argsort(-scores, kind="stable")[:k]]
