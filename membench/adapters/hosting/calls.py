"""Calls an adapter's methods and checks what they return, alike in the engine and in a system's process."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from membench.adapters.protocol import OPTIONAL_HOOKS
from membench.adapters.support.chunking import encodable
from membench.errors import CallFailed
from membench.records import Hit


def hooks_of(adapter: object) -> list[str]:
    return [name for name in OPTIONAL_HOOKS if callable(getattr(adapter, name, None))]


def call_method(adapter: Any, method: str, arguments: Sequence[Any]) -> Any:
    if method != "answer":
        return getattr(adapter, method)(*arguments)
    [query] = arguments
    return adapter.answer_query(query) if hasattr(adapter, "answer_query") else adapter.answer(query.text)


def checked_result(method: str, returned: Any, most_hits: int | None) -> Any:
    """Validate what a method returned: hits for a search or a listing, and text for an answer.

    For any other method, return None.
    """
    if method in ("search", "search_evidence", "list_memories"):
        return [_as_hit(hit) for hit in islice(_hits(returned), most_hits)]
    if method != "answer":
        return None
    if not isinstance(returned, str | int | float):
        raise CallFailed(f"answer must return text, not {type(returned).__name__}.")
    return encodable(str(returned))


def _hits(returned: Any) -> Iterator[Hit]:
    if isinstance(returned, str | Mapping) or not isinstance(returned, Iterable):
        raise CallFailed(f"The adapter must return a list of membench.Hit, not {type(returned).__name__}.")
    for hit in returned:
        if not isinstance(hit, Hit):
            raise CallFailed(f"The adapter must return membench.Hit objects, not {type(hit).__name__}.")
        yield hit


def _as_hit(hit: Hit) -> Hit:
    if not isinstance(hit.text, str):
        raise CallFailed(f"A Hit's text must be a string, not {type(hit.text).__name__}.")
    score = float(hit.score) if hit.score is not None and math.isfinite(hit.score) else None
    return Hit(encodable(str(hit.text)), _sources(hit), score, str(hit.date) if hit.date else None)


def _sources(hit: Hit) -> tuple[str, ...]:
    ids = hit.source_ids
    return (ids,) if isinstance(ids, str) else tuple(map(str, ids or ()))
