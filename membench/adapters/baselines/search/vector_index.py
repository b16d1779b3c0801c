"""Searches vectors by exact cosine, and caches vectors and reranker scores on disk for all runs."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Embedder, Vectors
from membench.models.cache.storage import CacheFile


def best_first(scores: Vectors, k: int) -> list[int]:
    """The positions of the `k` highest scores. The earlier text wins a tie."""
    return [int(position) for position in np.argsort(-scores, kind="stable")[:k]]


_CHUNK = 256  # Texts between two saves, and between two looks at the cancel flag.
_TABLE = "vectors (key BLOB PRIMARY KEY, vector BLOB)"
_LOCK_TIMEOUT_S = 60
_REUSED = (
    "Vectors or reranker scores were reused from the cache, so latency is understated. "
    "Set cache=false to measure it."
)


class VectorCache:
    def __init__(self, context: Context, enabled: bool) -> None:
        self._context, self._enabled = context, enabled
        self._path = context.settings.home / "vectors.db"

    def through(
        self,
        identity: str,
        texts: Sequence[str],
        compute: Callable[[list[str]], Vectors],
        on_reuse: Callable[[list[str]], None] | None = None,
    ) -> list[Vectors]:
        """A vector for each text. Only those that the model `identity` has not seen are computed."""
        keys = {text: _key(identity, text) for text in texts}
        saved = dict(self._execute("SELECT key, vector FROM vectors WHERE key = ?", zip(keys.values())))
        found = {text: np.frombuffer(saved[key], dtype="<f4") for text, key in keys.items() if key in saved}
        if found:
            self._context.warn(_REUSED)
            if on_reuse:
                on_reuse(list(found))
        # A local model is faster on texts of equal length.
        new = sorted((text for text in keys if text not in found), key=len)
        for start in range(0, len(new), _CHUNK):
            self._context.models.sleep(0)  # Raises once the run is cancelled.
            chunk = new[start : start + _CHUNK]
            found.update(zip(chunk, compute(chunk), strict=True))
            rows = [(keys[text], found[text].astype("<f4").tobytes()) for text in chunk]
            self._execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return [found[text] for text in texts]

    def _execute(self, statement: str, rows: Iterable[Sequence[bytes]]) -> list[Any]:
        with closing(CacheFile(self._path, _TABLE, self._disable, wait_s=_LOCK_TIMEOUT_S, wal=False)) as file:
            return file.execute(statement, rows) if self._enabled else []

    def _disable(self, error: Exception) -> None:
        """A cache that cannot be used costs time, never a result."""
        self._enabled = False
        self._context.warn(f"The cache {self._path.name} was skipped ({error}). It is safe to delete.")


def _key(identity: str, text: str) -> bytes:
    return hashlib.sha256(f"{identity}\0{text}".encode(errors="surrogatepass")).digest()


class VectorIndex:
    """An index of texts by embedding. Safe to search from several threads."""

    def __init__(self, embedder: Embedder, cache: VectorCache) -> None:
        self._embedder, self._cache = embedder, cache
        self.vectors: Vectors = np.zeros((0, 0), dtype=np.float32)

    def cover(self, texts: Sequence[str]) -> None:
        """Embed the end of `texts`, whose start is in the index already."""
        if new := texts[len(self.vectors) :]:
            embedder = self._embedder
            added = self._cache.through(embedder.identity, new, embedder.documents, embedder.book_reused)
            self.vectors = np.stack([*self.vectors, *added])

    def keep(self, positions: Sequence[int]) -> None:
        self.vectors = self.vectors[[at for at in positions if at < len(self.vectors)]]

    def scores(self, query: str) -> Vectors:
        if not len(self.vectors):
            return np.zeros(0, dtype=np.float32)
        # Queries bypass the cache, so that search latency is real. Unlike BLAS, einsum sums every
        # row in the same order, so equal texts tie exactly.
        return np.asarray(np.einsum("ij,j->i", self.vectors, self._embedder.query(query)))
