"""Computes the metrics that compare texts without a model."""

import re
import string
import unicodedata
from collections import Counter
from statistics import fmean

from membench.scoring.stemmer import stem

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FILLER = re.compile(r"\b(?:a|an|the|and)\b")
_REFUSALS = ("no information available", "not mentioned")
_MULTI_HOP, _OPEN_DOMAIN, _ADVERSARIAL = 1, 3, 5

# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+")
_ANSWER_LABEL = re.compile(r"(?:^[\s#>-]*|(?<=[.!?]) +)[*_]*(?:final )?answer[*_]* ?:[*_]*", re.I | re.M)


def token_f1(prediction: str, gold: str) -> float:
    """F1 over stemmed words, without ASCII punctuation or the words a, an, the and "and"."""
    return _f1(_stems(prediction), _stems(gold))


def locomo_f1(prediction: str, gold: str, category: int) -> float:
    """LoCoMo's official score, unrounded. `category` is its number for the question's kind."""
    if category == _ADVERSARIAL:
        return float(any(phrase in prediction.lower() for phrase in _REFUSALS))
    if category == _MULTI_HOP:
        predicted = [_stems(part) for part in prediction.split(",")]
        wanted = [_stems(part) for part in gold.split(",")]
        return fmean(max(_f1(part, target) for part in predicted) for target in wanted)
    return token_f1(prediction, gold.partition(";")[0] if category == _OPEN_DOMAIN else gold)


def lexical_match(gold: str, text: str) -> bool:
    """Do the gold's words occur in the text, whole and in a row? Case and punctuation are ignored."""
    wanted = _WORD.findall(_folded(gold))
    if not wanted:
        return False
    # Splitting a whole history into words for each question would be slow; `find` is not.
    text = _folded(text)
    if not all(word in text for word in wanted):
        return False
    start = text.find(wanted[0])
    while start >= 0:
        if _words_start_at(text, start, wanted):
            return True
        start = text.find(wanted[0], start + 1)
    return False


def words_of(text: str) -> list[str]:
    """In lower case, without punctuation."""
    return _WORD.findall(_folded(text))


def final_answer(reply: str) -> str:
    """What follows the last "Answer:" of a reasoned reply, or the whole reply if nothing does."""
    return _ANSWER_LABEL.split(reply)[-1].strip().strip("*").strip() or reply.strip()


def _stems(text: str) -> Counter[str]:
    return Counter(map(stem, _FILLER.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()))


def _f1(predicted: Counter[str], wanted: Counter[str]) -> float:
    shared = (predicted & wanted).total()
    return 2 * shared / (predicted.total() + wanted.total()) if shared else 0.0


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _words_start_at(text: str, position: int, words: list[str]) -> bool:
    if position and (joined := _WORD.match(text, position - 1)) and joined.end() > position:
        return False
    for word in words:
        found = _WORD.search(text, position)
        if not found or found[0] != word:
            return False
        position = found.end()
    return True
