"""Recognises what a system returned from another case: by its ids, or by text that only another holds."""

import re
from collections.abc import Iterator, Sequence

from membench.engine.case.masking import MaskedHistory
from membench.engine.case.quotes import FEWEST_WORDS, LONG_WORDS, QuoteLookup, fingerprint, sentences
from membench.records import Hit
from membench.scoring.content_words import content_words, reduced
from membench.scoring.text import length_in_words, words_of

_LABEL_END = re.compile(r"[:\])] ")
_LONGEST_LABEL = 100  # Such as a date and a speaker, before the turn's own text.
_STOCK_CASES = 3  # What this many cases say, word for word, is a stock phrase.
# Words that tidying adds or removes: halves of contractions, and courtesies.
_MANNER = frozenset(
    content_words(
        """cannot unable able aren couldn didn doesn hadn hasn haven isn shouldn wasn weren won wouldn let
        please thank hello hi hey ok okay sorry"""
    )
)


class LeakDetector:
    """Finds other cases' ids and text in what one memory returns. It cannot recognise a paraphrase."""

    def __init__(self, history: MaskedHistory, lookup: QuoteLookup) -> None:
        self._history = history
        self._lookup = lookup
        # By text, and whether it is an answer. A memory returns the same texts for many questions.
        self._held: dict[tuple[str, bool], list[tuple[tuple[str, ...], int]]] = {}

    def among(self, hits: Sequence[Hit], asked: str) -> list[bool]:
        """Say of each hit whether it is a leak. The system may repeat `asked`, which it was sent."""
        quoting = self._quoting([f"{hit.date or ''}\n{hit.text}" for hit in hits], asked, in_answer=False)
        return [
            quotes or any(map(self._history.is_foreign, hit.source_ids))
            for hit, quotes in zip(hits, quoting, strict=True)
        ]

    def in_answer(self, answer: str, asked: str) -> bool:
        return self._quoting([answer], asked, in_answer=True)[0]

    def _quoting(self, texts: Sequence[str], asked: str, *, in_answer: bool) -> list[bool]:
        self._look_up([text for text in texts if (text, in_answer) not in self._held], in_answer)
        return [
            any(self._is_not_own(words, asked, cases) for words, cases in self._held[text, in_answer])
            for text in texts
        ]

    def _look_up(self, texts: Sequence[str], in_answer: bool) -> None:
        """Record which passages of each text some cases hold, and how many cases."""
        passages = [set(self._passages(text)) for text in texts]
        distinct = list(set().union(*passages))
        held = self._lookup([*map(fingerprint, distinct)], in_answer) if distinct else []
        known = {words: cases for words, cases in zip(distinct, held, strict=True) if cases}
        for text, each in zip(texts, passages, strict=True):
            self._held[text, in_answer] = [(words, known[words]) for words in each & known.keys()]

    def _passages(self, text: str) -> Iterator[tuple[str, ...]]:
        """Every line and sentence that could be a quotation, leaving out the case's own lines."""
        for line in text.splitlines():
            starts = [0, *(label.end() for label in _LABEL_END.finditer(line, 0, _LONGEST_LABEL))]
            own = next((start for start in starts if line[start:].strip() in self._history.lines), None)
            parts = sentences(line[:own]) + ([line[start:] for start in starts] if own is None else [])
            for words in map(words_of, parts):
                spelled = length_in_words(word for word in words if word[0].isalpha())
                if spelled >= FEWEST_WORDS - 1 and length_in_words(words) >= FEWEST_WORDS:
                    yield tuple(words)

    def _is_not_own(self, words: tuple[str, ...], asked: str, cases: int) -> bool:
        """Whether a passage that some cases hold has content that this history could not have given."""
        if f" {' '.join(words)} " in self._history.words:
            return False
        case, test = self._history.case, self._history.content
        given = [asked, *(question.text for question in case.questions)]
        given += (turn["text"] for session in case.sessions for turn in session["turns"])
        content = frozenset(reduced(words)) - _MANNER - test.names
        lacking = [content - test.passages[text].distinct for text in given]
        fewest = min(map(len, lacking))
        if cases >= _STOCK_CASES and 2 * fewest <= len(content):  # A synonym or a mended spelling.
            return False
        # A long history has most words somewhere, so a long passage must come from one turn.
        return bool(fewest if length_in_words(words) >= LONG_WORDS else content.intersection(*lacking))
