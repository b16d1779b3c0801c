"""Stems words with NLTK's Porter stemmer, which LoCoMo's official F1 uses."""

from collections.abc import Callable
from functools import cache, lru_cache


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    return load_stemmer()(word)


@cache
def load_stemmer() -> Callable[[str], str]:
    """Importing NLTK takes over a second, so call this before anything is timed."""
    from nltk.stem.porter import PorterStemmer

    stem_word: Callable[[str], str] = PorterStemmer().stem
    return stem_word
