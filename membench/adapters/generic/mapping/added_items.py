"""Records what was added to a memory, so that `forget` and `delete` can name it even after a crash."""

import json
import threading
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

Item = dict[str, Any]  # `id`, `session` and, where `add` returns one, `memory_id`.


class AddedItems:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._items: list[Item] = []
        self._by_memory_id: dict[str, list[str]] = defaultdict(list)
        for line in file.read_bytes().splitlines() if file.exists() else ():
            try:
                self._apply(**json.loads(line))
            except ValueError:  # A blank line, or one that a crash cut short.
                continue

    def add(self, item: Item) -> None:
        self._record(added=item)

    def remove(self, named: Item) -> None:
        """Drop every item that has these values."""
        self._record(removed=named)

    def named_by(self, keys: Collection[str], sessions: Collection[str] | None = None) -> list[Item]:
        """Return each distinct combination of values that the items of `sessions` have for `keys`."""
        with self._lock:
            chosen = [item for item in self._items if sessions is None or item["session"] in sessions]
        rows = (tuple((key, item[key]) for key in keys) for item in chosen if item.keys() >= set(keys))
        return [dict(row) for row in dict.fromkeys(rows)]

    def behind(self, memory_id: str) -> list[str]:
        """Return the ids of the items that the system made this memory from."""
        return self._by_memory_id.get(memory_id, [])

    def _record(self, **change: Item) -> None:
        with self._lock, self._file.open("ab") as file:
            file.write(b"\n" + json.dumps(change).encode())
            self._apply(**change)

    def _apply(self, added: Item | None = None, removed: Item | None = None) -> None:
        if added:
            self._items.append(added)
            if "memory_id" in added:
                self._by_memory_id[str(added["memory_id"])].append(added["id"])
        if removed is not None:
            self._items = [item for item in self._items if not removed.items() <= item.items()]
