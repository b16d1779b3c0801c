"""Reduces a text to the words that carry its content, in a form that survives rewording."""

from collections.abc import Iterable
from functools import lru_cache

import Stemmer

from membench.scoring.text import words_of

_FUNCTION_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could d did do does doing don down during each for from get got had has have having he her here hers
    herself him himself his how i if in into is it its just like likely ll m me might more most much my myself
    no nor not of off oh on only or other our out over own re really s same she should so some such t than
    that the their them themselves then there these they this those through to too up us ve very was we were
    what when where which while who whom why will with would wow yeah yes you your""".split()  # noqa: SIM905
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
# As `content_words` gives them.
TIME_WORDS = frozenset(
    """ago day few last month next week weekend year
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)


def content_words(text: str) -> list[str]:
    """Return a text's stems in order, without English function words, and with small numbers as digits."""
    return reduced(words_of(text))


def reduced(words: Iterable[str]) -> list[str]:
    """Do the same as `content_words`, for a text that `words_of` has split already."""
    return [*filter(None, map(_reduced, words))]


@lru_cache(maxsize=100_000)
def _reduced(word: str) -> str:
    return "" if word in _FUNCTION_WORDS else _DIGITS.get(word) or _stem(word)


def _stem(word: str) -> str:
    """Stem with Snowball, which loads faster than NLTK. A stemmer is not thread-safe, so none is kept."""
    return str(Stemmer.Stemmer("english", 0).stemWord(word))
