"""Finds the memories that only repeat an earlier one."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from membench.scoring.content_words import content_words

_LABEL_END = re.compile(r"[:\])] ")  # Of a date or a speaker, before a turn's own text.
_LONGEST_LABEL = 100
# They carry no content alone, yet each can turn a memory into its opposite.
_REVERSING = re.compile(r"\b(?:no|not|nor|before|after|was|were|will|he|she)\b|n['’]t\b")


def earlier_copies(memories: Iterable[str], turns: Iterable[str]) -> Iterator[int | None]:
    """Yield for each memory the place of the first with the same content words, or None if it is new.

    A turn that is kept word for word may be there as often as it was said.
    """
    said = Counter(turns)
    first: dict[Hashable, int] = {}
    seen: Counter[Hashable] = Counter()
    for at, text in enumerate(memories):
        starts = [0, *(label.end() for label in _LABEL_END.finditer(text, 0, _LONGEST_LABEL))]
        quoted = next((text[start:] for start in starts if text[start:] in said), None)
        key = _content(text) if quoted is None else quoted
        seen[key] += 1
        first.setdefault(key, at)
        yield first[key] if seen[key] > (1 if quoted is None else said[quoted]) else None


def _content(text: str) -> Hashable:
    """Return what duplicates share. Numbers keep their order, or 5/6 would equal 6/5."""
    words = content_words(text)
    numbers = tuple(word for word in words if word[-1].isdigit())
    return (frozenset([*words, *_REVERSING.findall(text.lower())]), numbers) if words else text
