"""Vectors and reranker scores on disk, by model and content, shared by all threads and runs."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from membench.adapters.protocol import Context
from membench.adapters.support.embeddings import Vectors

_CHUNK = 256  # Texts between two saves, and between two looks at the cancel flag.
_LOCK_TIMEOUT_S = 60
_REUSED = (
    "Vectors or reranker scores were reused from the cache, so latency and embedding cost are "
    "understated. Set cache=false to measure them."
)


class VectorCache:
    def __init__(self, context: Context, enabled: bool) -> None:
        self._context, self._enabled = context, enabled
        self._path = context.settings.home / "vectors.db"

    def through(
        self, identity: str, texts: Sequence[str], compute: Callable[[list[str]], Vectors]
    ) -> list[Vectors]:
        """A vector for each text. Only those that the model `identity` has not seen are computed."""
        keys = {text: _key(identity, text) for text in texts}
        found = self._read(keys)
        if found:
            self._context.warn(_REUSED)
        new = [text for text in keys if text not in found]
        for start in range(0, len(new), _CHUNK):
            self._context.models.sleep(0)  # Raises once the run is cancelled.
            chunk = new[start : start + _CHUNK]
            found.update(zip(chunk, compute(chunk), strict=True))
            self._write([(keys[text], found[text].astype("<f4").tobytes()) for text in chunk])
        return [found[text] for text in texts]

    def _read(self, keys: dict[str, bytes]) -> dict[str, Vectors]:
        def select(database: sqlite3.Connection) -> None:
            for text, key in keys.items():
                for (saved,) in database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)):
                    found[text] = np.frombuffer(saved, dtype="<f4")

        found: dict[str, Vectors] = {}
        self._use(select)
        return found

    def _write(self, rows: list[tuple[bytes, bytes]]) -> None:
        self._use(lambda database: database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows))

    def _use(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """A cache that cannot be used costs time, never a result."""
        if not self._enabled:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_S)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                work(database)
        except (sqlite3.Error, OSError) as error:
            self._enabled = False
            self._context.warn(f"The cache {self._path.name} was skipped ({error}). It is safe to delete.")


def _key(identity: str, text: str) -> bytes:
    return hashlib.sha256(f"{identity}\0{text}".encode(errors="surrogatepass")).digest()
