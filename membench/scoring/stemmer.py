"""Stems words with NLTK's Porter stemmer, as LoCoMo's official F1 does."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache

_importing = threading.Lock()  # NLTK's modules import one another, which two threads cannot do at once.


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _importing:
        return _porter()(word)


@cache
def _porter() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # It takes a second, which a keyless run never needs.

    stem_word: Callable[[str], str] = PorterStemmer().stem
    return stem_word
