"""Tells which turns a returned text quotes, for systems that take no ids or give none back."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

_DATE_PREFIX = re.compile(r"\[(\d{4}-\d\d-\d\d)[^\]]*\] ")
_SHORTEST_EXCERPT = 20  # Anything shorter could come from anywhere.


@dataclass(frozen=True)
class _SentTurn:
    id: str
    day: str


class Provenance:
    """Matches a text to the turns it quotes: all of a turn's words, or an excerpt that no other turn has.

    A paraphrase names nothing. White space is ignored.
    """

    def __init__(self) -> None:
        self._sent: dict[str, list[_SentTurn]] = defaultdict(list)

    def add(self, turn_id: str, text: str, date: str | None) -> None:
        self._sent[_squeezed(text)].append(_SentTurn(turn_id, (date or "")[:10]))

    def trace(self, returned: Iterable[tuple[str, str | None]]) -> list[tuple[str, ...]]:
        """Return, for each text and date that one search gave, the ids of the turns that it quotes."""
        used: set[str] = set()
        traced = []
        for text, date in returned:
            prefix = _DATE_PREFIX.match(text)
            day = prefix[1] if prefix else (date or "")[:10]
            quoted = self._quoted(text[prefix.end() :] if prefix else text)
            ids = tuple(dict.fromkeys(self._choose(words, day, used) for words in quoted))
            used.update(ids)
            traced.append(ids)
        return traced

    def _quoted(self, text: str) -> list[str]:
        squeezed = _squeezed(text)
        if squeezed in self._sent:
            return [squeezed]
        present = [sent for sent in self._sent if sent in squeezed and _stands_alone(sent, text)]
        if whole := [
            sent for sent in present if not any(sent != other and sent in other for other in present)
        ]:
            return whole
        if len(squeezed) < _SHORTEST_EXCERPT:
            return []
        holders = [sent for sent in self._sent if squeezed in sent]
        return holders if len(holders) == 1 else []

    def _choose(self, words: str, day: str, used: set[str]) -> str:
        """Choose among turns with the same words.

        Prefer one from the hit's day, then one not yet credited in this search, then the earliest.
        """
        return min(self._sent[words], key=lambda sent: (sent.day != day, sent.id in used)).id


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _stands_alone(sent: str, text: str) -> bool:
    """Whether the text quotes the turn whole. Neither `Mel: Hi! Bye.` nor `Carmel: Hi!` quotes `Mel: Hi!`."""
    words = r"\s+".join(map(re.escape, sent.split()))
    return re.search(rf"(?<!\w){words}[^\S\n]*$", text, re.MULTILINE) is not None
