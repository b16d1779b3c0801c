"""Searches vectors by exact cosine, and caches vectors and reranker scores on disk for all runs."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import accumulate, chain

import numpy as np

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Embedder, Vectors
from membench.models.cache.storage import CacheFile


def best_first(scores: Vectors, k: int) -> list[int]:
    """Return the positions of the `k` highest scores. The earlier text wins a tie."""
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
        """Return a vector for each text, and call `compute` only for those not cached under `identity`."""
        keys = {text: _key(identity, text) for text in texts}
        with self._open() as file:
            file.record_use(keys.values(), [self._context.namespace])
            saved = dict(file.execute("SELECT key, vector FROM vectors WHERE key = ?", zip(keys.values())))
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
            with self._open() as file:
                file.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return [found[text] for text in texts]

    def _open(self) -> closing[CacheFile]:
        file = CacheFile(self._path, _TABLE, self._disable, wait_s=_LOCK_TIMEOUT_S, wal=False)
        if not self._enabled:
            file.close()  # It then finds nothing and stores nothing.
        return closing(file)

    def _disable(self, error: Exception) -> None:
        """Carry on without the cache after an error, since the results do not depend on it."""
        self._enabled = False
        self._context.warn(f"The cache {self._path.name} was skipped ({error}). It is safe to delete.")


def _key(identity: str, text: str) -> bytes:
    return hashlib.sha256(f"{identity}\0{text}".encode(errors="surrogatepass")).digest()


class VectorIndex:
    """Finds texts by embedding, and scores a long one by its best part. Searches are thread-safe."""

    def __init__(self, embedder: Embedder, cache: VectorCache) -> None:
        self._embedder, self._cache = embedder, cache
        self._parts: Vectors = np.zeros((0, 0), dtype=np.float32)
        self._bounds = [0]  # Where each text's parts start, and where the last one's end.

    def cover(self, texts: Sequence[str]) -> None:
        """Add to the index those of `texts` that come after the ones it already holds."""
        embedder = self._embedder
        if new := [embedder.parts(text) for text in texts[len(self._bounds) - 1 :]]:
            added = self._cache.through(
                embedder.identity, [*chain(*new)], embedder.documents, embedder.book_reused
            )
            self._parts = np.stack([*self._parts, *added])
            self._bounds[-1:] = accumulate(map(len, new), initial=self._bounds[-1])

    def keep(self, positions: Sequence[int]) -> None:
        kept = [range(*self._bounds[at : at + 2]) for at in positions if at < len(self._bounds) - 1]
        self._parts, self._bounds = self._parts[[*chain(*kept)]], [0, *accumulate(map(len, kept))]

    def likeness(self, one: int, other: int) -> float:
        """Return the cosine between the first parts of two texts."""
        return float(self._parts[self._bounds[one]] @ self._parts[self._bounds[other]])

    def scores(self, query: str) -> Vectors:
        if not len(self._parts):
            return np.zeros(0, dtype=np.float32)
        # Queries bypass the cache, so that search latency is real. Unlike BLAS, einsum sums every
        # row in the same order, so equal texts tie exactly.
        scores = np.einsum("ij,j->i", self._parts, self._embedder.query(query))
        return np.asarray(np.maximum.reduceat(scores, self._bounds[:-1]))
