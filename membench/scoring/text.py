"""Computes the metrics that compare texts without a model."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile, islice
from statistics import fmean

import regex

from membench.scoring.stemmer import stem

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FILLER = re.compile(r"\b(?:a|an|the|and)\b")
_REFUSALS = ("no information available", "not mentioned")
_MULTI_HOP, _OPEN_DOMAIN, _ADVERSARIAL = 1, 3, 5

# These scripts put no space between words, or none before an ending, so each character is taken alone.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = r"""
    {letter}+ (?: (?<=\d)(?:\.\d{letter}*)+ | (?<=[a-z])[+\#]+(?!{letter}) | (?<=\b[a-fo])-(?![\w-]) )?
  | (?<![^\s(\[=:~"'“«„*{unspaced}]) (?:-\.?|\.)\d{letter}* (?:\.\d{letter}*)*
  | {single}
"""  # A word, perhaps like 2.5, C++ or B-. Or a number like -18 or .5. Or a character that stands alone.
_ASCII_WORD = re.compile(_WORD.format(letter="[a-z0-9]", unspaced="", single="[$%]"), re.X)
_ANY_WORD = regex.compile(
    _WORD.format(
        letter=rf"[\p{{L}}\p{{M}}\p{{N}}--[{UNSPACED}]]",
        unspaced=UNSPACED + ",、。",
        single=rf"[[{UNSPACED}]&&\w]\p{{M}}* | [%\p{{Sc}}\p{{So}}]",
    ),
    regex.X | regex.V1,
)
_UNSPACED_START = regex.compile(f"[{UNSPACED}]")
_VARIANT = re.compile(r"[\uff01-\uffee]+|[^\D0-9]|[−\u00ad\u200c-\u200f\ufe0f™®]")
_THOUSANDS = re.compile(r",(?<=\d,)(?<!\b0,)(?=\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r",(?<=\d,)(?<!,\d,)(?<!,\d\d,)(?=\d{1,3}(?!,?\d))")
_LONGEST_WORD = 60
_ANSWER_LABEL = re.compile(r"(?:^[\s#>-]*|(?<=[.!?]) +)[*_]*(?:final )?answer[*_]* ?:[*_]*", re.I | re.M)


def words_of(text: str) -> list[str]:
    """Split a text into lower-case words without punctuation. Signs, decimal points and symbols stay.

    "1,200" is "1200", and "2,5" is "2.5". In a script without spaces, each character is a word.
    """
    text = folded(text)
    return _ASCII_WORD.findall(text) if text.isascii() else _ANY_WORD.findall(text)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_UNSPACED_START.match(word))


def length_in_words(words: Iterable[str]) -> float:
    """Count words comparably between scripts: a character of a script without spaces is half a word."""
    return sum(0.5 if is_unspaced(word) else 1 for word in words)


def token_f1(prediction: str, gold: str) -> float:
    """F1 over stemmed words. The words a, an, the and "and" count only if a text has no others."""
    both = words_of(prediction), words_of(gold)
    telling = [[word for word in words if not _FILLER.fullmatch(word)] for words in both]
    return _f1(*(Counter(map(stem, words)) for words in (telling if all(telling) else both)))


def locomo_f1(prediction: str, gold: str, category: int) -> float:
    """LoCoMo's official score, unrounded. `category` is its number for the question's kind."""
    if category == _ADVERSARIAL:
        return float(any(phrase in prediction.lower() for phrase in _REFUSALS))
    if category == _MULTI_HOP:
        predicted = [_locomo_stems(part) for part in prediction.split(",")]
        wanted = [_locomo_stems(part) for part in gold.split(",")]
        return fmean(max(_f1(part, target) for part in predicted) for target in wanted)
    return _f1(
        _locomo_stems(prediction), _locomo_stems(gold.partition(";")[0] if category == _OPEN_DOMAIN else gold)
    )


def lexical_match(gold: str, text: str) -> bool:
    """Do the gold's words occur in the text, whole and in a row? Case and punctuation are ignored."""
    wanted = words_of(gold)
    if not wanted:
        return False
    # Splitting a whole history into words for each question would be slow; `find` is not.
    text = folded(text)
    if not all(word in text for word in wanted):
        return False
    start = text.find(wanted[0])
    while start >= 0:
        if _words_start_at(text, start, wanted):
            return True
        start = text.find(wanted[0], start + 1)
    return False


def final_answer(reply: str) -> str:
    """Return what follows the last "Answer:" of a reasoned reply, or the whole reply if nothing does."""
    return _ANSWER_LABEL.split(reply)[-1].strip().strip("*").strip() or reply.strip()


def _locomo_stems(text: str) -> Counter[str]:
    return Counter(map(stem, _FILLER.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()))


def _f1(predicted: Counter[str], wanted: Counter[str]) -> float:
    shared = (predicted & wanted).total()
    return 2 * shared / (predicted.total() + wanted.total()) if shared else 0.0


def folded(text: str) -> str:
    """Give a text the one spelling of case, accents and numbers in which `words_of` returns its words."""
    if not text.isascii():  # By line, so that one emoji does not slow a whole context.
        text = "\n".join(line if line.isascii() else _normalised(line) for line in text.split("\n"))
    return _DECIMAL_COMMA.sub(".", _THOUSANDS.sub("", text.casefold()))


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFC", _VARIANT.sub(_plain_form, text))


def _plain_form(found: re.Match[str]) -> str:
    """Normalise full-width characters, other scripts' digits, the minus sign and invisible marks."""
    variant = found[0]
    if variant.isdecimal():
        return "".join(str(int(digit)) for digit in variant)
    if variant >= "\uff01":
        return unicodedata.normalize("NFKC", variant.replace("\uff0c", "、"))
    return "-" if variant == "−" else ""


def _words_start_at(text: str, position: int, words: list[str]) -> bool:
    if position and (pair := text[position - 1 : position + 1]).isascii() and pair.isalnum():
        return False  # Most places are inside a word, which is quick to tell.
    nearby = _ANY_WORD.finditer(text, max(position - _LONGEST_WORD, 0))
    found = list(islice(dropwhile(lambda word: word.start() < position, nearby), len(words)))
    return [word[0] for word in found] == words
