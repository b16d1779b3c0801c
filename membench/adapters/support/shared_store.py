"""Keeps one embedded database open for all the instances that use it, since only one may hold its files."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from membench.adapters.protocol import Context

T = TypeVar("T")
_lock = threading.Lock()
_stores: dict[Path, Any] = {}
_holders: Counter[Path] = Counter()


@contextmanager
def store_of(context: Context, open_in: Callable[[Path], T], close: Callable[[T], None]) -> Iterator[T]:
    """Open the store in the audit's shared folder, or else in the namespace's own.

    A shared store is opened once, and closed when its last user leaves.
    """
    folder = context.shared_workspace
    if folder is None:
        store = open_in(context.workspace)
        try:
            yield store
        finally:
            close(store)
        return
    with _lock:
        if folder not in _stores:
            folder.mkdir(parents=True, exist_ok=True)
            _stores[folder] = open_in(folder)
        _holders[folder] += 1
    try:
        yield _stores[folder]
    finally:
        with _lock:
            _holders[folder] -= 1
            if not _holders[folder]:
                del _holders[folder]
                close(_stores.pop(folder))
