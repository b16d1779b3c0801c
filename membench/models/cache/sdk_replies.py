"""Caches the chat and embedding calls that an SDK makes for one memory."""

import base64
import hashlib
import json
import struct
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from membench.models.cache.keys import JsonCache
from membench.models.interface import ReplyCache

_FORMAT = "sdk 1"


@dataclass(frozen=True)
class SdkReply:
    body: dict[str, Any]  # A chat completion, or packed vectors.
    input_tokens: int
    output_tokens: int
    discounted_tokens: int
    quirks: list[str] = field(default_factory=list)
    written_tokens: int = 0
    served: str = ""


class SdkReplies(JsonCache[SdkReply]):
    """Caches an SDK's calls within one `scope`, which is a system and a case.

    Nothing is shared between scopes, so a first run keeps all its latencies, whatever its rivals sent.
    """

    def __init__(self, cache: ReplyCache, scope: str) -> None:
        super().__init__(cache, SdkReply)
        self._scope = scope
        self._lock = threading.Lock()
        self._sent: Counter[str] = Counter()
        self._unreviewed: list[str] = []

    def next_key(self, base_url: str, request: dict[str, Any]) -> str:
        """Return a request's cache key. A retry gets a new key, since the SDK wants a new reply."""
        digest = hashlib.sha256(json.dumps([_FORMAT, self._scope, base_url, request]).encode()).hexdigest()
        with self._lock:
            self._sent[digest] += 1
            key = f"{digest} {self._sent[digest]}"
            if "messages" in request:
                self._unreviewed.append(key)
        return key

    def review(self, readable: bool) -> None:
        """Drop the chat replies since the last review from the cache, unless they were `readable`."""
        with self._lock:
            keys, self._unreviewed = self._unreviewed, []
        for key in () if readable else keys:
            self._cache.put(key, "")


def pack_vectors(vectors: list[list[float]]) -> dict[str, Any]:
    """Encode vectors as doubles, so that a reused vector equals the original exactly."""
    return {"vectors": [base64.b64encode(struct.pack(f"<{len(row)}d", *row)).decode() for row in vectors]}


def unpack_vectors(body: dict[str, Any]) -> list[list[float]]:
    rows = map(base64.b64decode, body["vectors"])
    return [list(struct.unpack(f"<{len(row) // 8}d", row)) for row in rows]
