"""Caches replies by a hash of the request, so that identical requests are paid for once."""

import hashlib
import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from membench.models.interface import ReplyCache
from membench.models.retries.waiting import STOP_POLL_S, WaitClock, raise_if_stopped

T = TypeVar("T")
_FORMAT = 2  # Raise it when replies that were cached before can no longer be trusted.


@dataclass(frozen=True)
class CachedReply:
    raw: str
    text: str
    input_tokens: int
    output_tokens: int
    truncated: bool
    quirks: list[str]  # So that a run served from the cache still discloses them.
    discounted_tokens: int = 0
    written_tokens: int = 0
    served: str = ""


def request_key(
    base_url: str, model: str, prompt: str, max_tokens: int, salt: str, options: Mapping[str, Any]
) -> str:
    request = [_FORMAT, base_url, model, {"temperature": 0, "max_tokens": max_tokens}, options, salt, prompt]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


class JsonCache(Generic[T]):
    """Stores dataclasses of one kind as JSON. An entry that does not fit the kind is a miss."""

    def __init__(self, cache: ReplyCache, kind: type[T]) -> None:
        self._cache, self._kind = cache, kind

    def get(self, key: str) -> T | None:
        try:
            return self._kind(**json.loads(self._cache.get(key) or ""))
        except (TypeError, ValueError):
            return None

    def put(self, key: str, reply: T) -> None:
        self._cache.put(key, json.dumps(vars(reply)))


class RequestCache(JsonCache[CachedReply]):
    def __init__(self, cache: ReplyCache, stop: threading.Event) -> None:
        super().__init__(cache, CachedReply)
        self._stop = stop
        self._lock = threading.Lock()
        self._in_flight: dict[str, threading.Event] = {}

    @contextmanager
    def lock(self, key: str, clock: WaitClock) -> Iterator[None]:
        """Make identical requests take turns, so that the later ones get the first one's reply."""
        mine = threading.Event()
        while (ahead := self._claim(key, mine)) is not mine:
            with clock:
                while not ahead.wait(STOP_POLL_S):
                    raise_if_stopped(self._stop)
        try:
            yield
        finally:
            with self._lock:
                del self._in_flight[key]
            mine.set()

    def _claim(self, key: str, mine: threading.Event) -> threading.Event:
        with self._lock:
            return self._in_flight.setdefault(key, mine)
