"""Reads hits, ids and answers from a step's reply, where a config's `[results]` says that they are."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from membench.adapters.generic.mapping.config import Results
from membench.errors import CallFailed
from membench.records import Hit

_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class ServiceReply:
    text: str
    structured: Any = None  # An MCP tool may send JSON beside its text.
    absent: bool = False  # The server has no such user or memory, and the config allows that.

    def masked(self, mask: Callable[[str], str]) -> "ServiceReply":
        return ServiceReply(mask(self.text), json.loads(mask(json.dumps(self.structured))), self.absent)

    def hits(self, results: Results, system: str) -> list[Hit]:
        """Read a search's hits. Each one's `source_ids` holds the id that the system gave it, if any."""
        if self.absent:
            return []
        if not results.locates_hits:
            return [Hit(line) for line in self.text.splitlines() if line.strip()]
        items = self._find(results.list, list)
        if items is None and not results.list:
            items = _documents(self.text)
        if items is None:
            where = f" at {results.list}" if results.list else ""
            raise CallFailed(f"The search of {system} returned no JSON list{where}: {self.text!r:.200}")
        return [_as_hit(item, results, system) for item in items]

    def memory_ids(self, path: str, system: str) -> list[str | int]:
        """Read the ids of the memories that an `add` made, which may be several or none."""
        found = self._find(path, str | int | list)
        ids = found if isinstance(found, list) else [found]
        if not all(type(one) in (str, int) and one != "" for one in ids):
            raise CallFailed(f"The add of {system} returned no id at {path}: {self.text!r:.200}")
        return ids

    def answer(self, path: str | None, system: str) -> str:
        found = self.text if path is None or self.absent else self._find(path, str)
        if found is None:
            raise CallFailed(f"The answer of {system} has no text at {path}: {self.text!r:.200}")
        return str(found).strip()

    def _find(self, path: str, kind: Any) -> Any:
        documents = _documents(self.text) or []
        candidates = [self.structured, *(documents if len(documents) == 1 else ())]
        return next((found for one in candidates if isinstance(found := _at(one, path), kind)), None)


def _documents(text: str) -> list[Any] | None:
    """Parse the JSON values that follow one another in the text. Return None if it holds anything else."""
    documents, end, decoder = [], 0, json.JSONDecoder()
    text = text.rstrip()
    try:
        while end < len(text):
            space = _SPACE.match(text, end)
            document, end = decoder.raw_decode(text, space.end() if space else end)
            documents.append(document)
    except (ValueError, RecursionError):
        return None
    return documents


def _as_hit(item: Any, results: Results, system: str) -> Hit:
    text, source, score, date = (
        _at(item, path) if path is not None else None
        for path in (results.text, results.id, results.score, results.date)
    )
    if isinstance(text, list) and all(isinstance(line, str) for line in text):
        text = "\n".join(text)
    if not isinstance(text, str):
        where = f"at {results.text}" if results.text else "(set results.text)"
        raise CallFailed(f"A result of {system} has no text {where}: {item!r:.200}")
    return Hit(
        text,
        (str(source),) if isinstance(source, str | int) else (),
        score if isinstance(score, int | float) else None,
        date if isinstance(date, str) else None,
    )


def _at(value: Any, path: str) -> Any:
    """Follow a dotted path into JSON. In a list, a number picks one item, and a name is looked up in each."""
    for key in filter(None, path.split(".")):
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        elif isinstance(value, list):
            value = [_at(item, key) for item in value]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
