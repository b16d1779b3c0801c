"""Removes from a judge's reply what it quotes, so that only its own words are read as a verdict."""

import re
from itertools import pairwise

from membench.models.providers.replies import QUOTATION

_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")
_OMITTED = "quoted"


def words_and_numbers(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def without_quotations(reply: str, prediction: str) -> str:
    """Blank out quoted text. One quoted word stays unless the prediction has it: judges write "YES" too."""
    predicted = set(words_and_numbers(prediction))

    def replaced(quotation: re.Match[str]) -> str:
        words = words_and_numbers(quotation[0])
        return _OMITTED if len(words) > 1 or predicted.intersection(words) else quotation[0]

    return QUOTATION.sub(replaced, reply)


def without_echoes(reply: str, prediction: str) -> str:
    """Blank out any two neighbouring words that are also neighbours in the prediction."""
    predicted = words_and_numbers(prediction)
    pairs = set(pairwise(predicted))
    words = list(_WORD.finditer(reply))
    echoed = {
        word.start()
        for first, second in pairwise(words)
        if (first[0].casefold(), second[0].casefold()) in pairs
        for word in (first, second)
    }
    return _WORD.sub(lambda word: _OMITTED if word.start() in echoed else word[0], reply)
