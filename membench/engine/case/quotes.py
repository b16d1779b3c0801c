"""Indexes the passages of a run's cases by fingerprint, so that a quotation of one can be recognised."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from membench.records import Case
from membench.scoring.text import length_in_words, words_of

# Given fingerprints, and whether they come from an answer: how many cases hold each.
QuoteLookup = Callable[[Sequence[int], bool], list[int]]

FEWEST_WORDS = 4
LONG_WORDS = 10  # A shorter sentence is often written twice by chance.
_MOST_CHARACTERS = 300_000_000  # Above LongMemEval-S. Of larger data, evenly spaced turns are indexed.
_SENTENCE_END = re.compile(r'[.!?:;](?:\s|$)|["\[\]\n。।॥؟\uff01\uff1f\uff1a]')


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def fingerprint(words: Sequence[str]) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(words).encode(), digest_size=8).digest(), signed=True)


class QuoteIndex:
    """Counts the cases that hold each passage. It is built on first use, at eight bytes a passage."""

    def __init__(self, cases: Sequence[Callable[[], Case]]) -> None:
        self._cases = cases
        self._lock = threading.Lock()
        self._tables: list[NDArray[np.int64]] = []

    def holds(self, fingerprints: Sequence[int], in_answer: bool) -> list[int]:
        wanted = np.array(fingerprints, dtype=np.int64)
        found = np.zeros(len(wanted), dtype=np.int64)
        if len(self._cases) > 1:
            personal, other = self._built()
            for table in [personal] if in_answer else [personal, other]:
                found += np.searchsorted(table, wanted, "right") - np.searchsorted(table, wanted)
        return list(map(int, found))

    def _built(self) -> list[NDArray[np.int64]]:
        with self._lock:
            if not self._tables:
                parts: tuple[list[NDArray[np.int64]], list[NDArray[np.int64]]] = ([], [])
                for load in self._cases:
                    passages = set(_passages(load(), _MOST_CHARACTERS // len(self._cases)))
                    for part, kind in zip(parts, (True, False), strict=True):
                        part.append(np.array([mark for mark, of in passages if of == kind], dtype=np.int64))
                tables = [np.concatenate(part) for part in parts]
                for table in tables:
                    table.sort()
                self._tables = tables
            return self._tables


def _passages(case: Case, most_characters: int) -> Iterator[tuple[int, bool]]:
    """Yield each passage's fingerprint, and whether it is too personal for a model to write by chance.

    A passage is a long sentence, or a whole turn that is the user's or is evidence.
    """
    evidence = {turn_id for question in case.questions for turn_id in question.evidence}
    turns = [turn for session in case.sessions for turn in session["turns"]]
    # Odd, so that both sides of a dialogue are kept.
    stride = (sum(len(turn["text"]) for turn in turns) // max(most_characters, 1) + 1) | 1
    for position, turn in enumerate(turns):
        is_evidence, is_users = turn["id"] in evidence, turn["role"] == "user"
        if position % stride and not is_evidence:
            continue
        for words in map(words_of, sentences(turn["text"])):
            if len(words) >= LONG_WORDS and length_in_words(words) >= LONG_WORDS:
                yield fingerprint(words), is_users
        if (is_evidence or is_users) and length_in_words(words := words_of(turn["text"])) >= FEWEST_WORDS:
            yield fingerprint(words), is_evidence
