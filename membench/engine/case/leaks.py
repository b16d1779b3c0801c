"""Recognises what a system returned from another case: by its ids, or by text that only another holds."""

import re
from collections.abc import Iterator, Sequence

from membench.engine.case.masking import MaskedHistory
from membench.engine.case.quotes import FEWEST_WORDS, LONG_WORDS, QuoteLookup, fingerprint, sentences
from membench.records import Hit
from membench.scoring.text import words_of

_LABEL_END = re.compile(r"[:\])] ")
_LONGEST_LABEL = 100  # Such as a date and a speaker, before the turn's own text.


class LeakDetector:
    """For one memory. A paraphrase under no id, or under a false one, is not recognised."""

    def __init__(self, history: MaskedHistory, lookup: QuoteLookup) -> None:
        self._history = history
        self._lookup = lookup

    def among(self, hits: Sequence[Hit], asked: str) -> list[bool]:
        """Which hits are leaks. `asked` is text that the system was sent, and so may repeat."""
        quoting = self._quoting([f"{hit.date or ''}\n{hit.text}" for hit in hits], asked, in_answer=False)
        return [
            quotes or any(map(self._history.is_foreign, hit.source_ids))
            for hit, quotes in zip(hits, quoting, strict=True)
        ]

    def in_answer(self, answer: str, asked: str) -> bool:
        return self._quoting([answer], asked, in_answer=True)[0]

    def _quoting(self, texts: Sequence[str], asked: str, *, in_answer: bool) -> list[bool]:
        passages = [set(self._passages(text)) for text in texts]
        distinct = list(set().union(*passages))
        held = self._lookup([*map(fingerprint, distinct)], in_answer) if distinct else []
        known = {words for words, is_held in zip(distinct, held, strict=True) if is_held}
        return [any(self._is_not_own(words, asked) for words in each & known) for each in passages]

    def _passages(self, text: str) -> Iterator[tuple[str, ...]]:
        """Every line and sentence that could be a quotation, leaving out the case's own lines."""
        for line in text.splitlines():
            starts = [0, *(label.end() for label in _LABEL_END.finditer(line, 0, _LONGEST_LABEL))]
            own = next((start for start in starts if line[start:].strip() in self._history.lines), None)
            parts = sentences(line[:own]) + ([line[start:] for start in starts] if own is None else [])
            for words in map(words_of, parts):
                if sum(not word[0].isdigit() for word in words) >= FEWEST_WORDS - 1 and (
                    len(words) >= FEWEST_WORDS
                ):
                    yield tuple(words)

    def _is_not_own(self, words: tuple[str, ...], asked: str) -> bool:
        """A short passage could be a rewording, unless it has a word that the system was never given."""
        sent = f" {' '.join(words_of(asked))} "
        sought = [" ".join(words)] if len(words) >= LONG_WORDS else words
        return any(f" {part} " not in sent and f" {part} " not in self._history.words for part in sought)
