"""BM25 over a fixed list of texts: bm25s, with the stop words and Snowball stemmer of their language."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import bm25s
import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

from membench.scoring.languages import LANGUAGES, language_of
from membench.scoring.text import UNSPACED

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own level to DEBUG.

_WORD = regex.compile(r"\w\w+")  # Unlike that of `re`, its \w includes combining marks.
# Scripts without spaces need no stemmer: they are indexed as characters and pairs of them.
_UNSPACED = regex.compile(f"[{UNSPACED}]+")
_UNSPACED_LANGUAGES = ("Chinese", "Japanese", "Korean", "Thai", "Khmer", "Burmese")
_ASCII_BREAKS = {code: " " for code in range(128) if not re.match(r"\w", chr(code))}


class LexicalIndex:
    """A BM25 index of texts. Safe to search from several threads."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        language = LANGUAGES[language_of(texts) or "en"]
        stemmed = language.lower() in Stemmer.algorithms()
        self._algorithm = language.lower() if stemmed else "english"
        listed = f"STOPWORDS_{self._algorithm.upper()}"
        self._stop_words = frozenset(getattr(bm25s.stopwords, listed, bm25s.stopwords.STOPWORDS_EN))
        self.warnings = (
            []
            if stemmed or language in _UNSPACED_LANGUAGES
            else [f"Keyword search does not stem {language} words, so it misses their other forms."]
        )
        numbers: dict[str, int] = defaultdict(count().__next__)
        documents = [np.fromiter(map(numbers.__getitem__, _words(text)), np.int32) for text in texts]
        # Each distinct word is stemmed once, which is most of the saving on a long history.
        stems = self._stems(numbers)
        self._terms = {stem: term for term, stem in enumerate(dict.fromkeys(stems.values()))}
        term_of = np.array([self._terms[stems[word]] if word in stems else -1 for word in numbers], np.int32)
        self._bm25 = bm25s.BM25()
        if self._terms:
            ids = [terms[terms >= 0].tolist() for terms in map(term_of.take, documents)]
            self._bm25.index((ids, self._terms), create_empty_token=False, show_progress=False)

    def scores(self, query: str) -> NDArray[np.float32]:
        """Return a score for each text, which is 0 where it shares no term with the query."""
        words = _words(query)
        stems = self._stems(dict.fromkeys(words))
        ids = [self._terms[stems[word]] for word in words if stems.get(word) in self._terms]
        if not ids:
            return np.zeros(self._size, dtype=np.float32)
        return np.asarray(self._bm25.get_scores_from_ids(ids))

    def top(self, query: str, k: int) -> list[tuple[int, float]]:
        """Return the positions and scores of the best `k` matching texts. The earlier text wins a tie."""
        scores = self.scores(query)
        matching = np.flatnonzero(scores)
        best = matching[np.argsort(-scores[matching], kind="stable")[:k]]
        return list(zip(best.tolist(), scores[best].tolist(), strict=True))

    def _stems(self, distinct: Iterable[str]) -> dict[str, str]:
        """Map each word to its stem, leaving out stop words and single ASCII characters."""
        kept = [
            word
            for word in distinct
            if word not in self._stop_words and (len(word) > 1 or not word.isascii())
        ]
        stemmer = Stemmer.Stemmer(self._algorithm, 0)  # One per call, since a stemmer is not thread-safe.
        return dict(zip(kept, stemmer.stemWords(kept), strict=True))


def _words(text: str) -> list[str]:
    text = text.lower()
    if text.isascii():  # Several times quicker than the pattern.
        return text.translate(_ASCII_BREAKS).split()
    words: list[str] = _WORD.findall(_UNSPACED.sub(" ", text))
    for run in _UNSPACED.findall(text):
        words.extend(run)
        words.extend(run[start : start + 2] for start in range(len(run) - 1))
    return words
