"""Reads the numbers in a text, whether in digits or in English words, so that "2k" equals "two thousand"."""

import re
import unicodedata
from collections.abc import Iterator

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_IMPLIED: dict[str, float] = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
_IMPLIED |= dict.fromkeys(["both", "couple", "pair", "twice", "twin", "twins", "another"], 2) | _SCALES
_IMPLIED |= {"a": 1, "an": 1, "once": 1, "decade": 10, "half": 0.5, "noon": 12}
_DIGITS = r"\d{1,15}(?:,\d{3}(?!\d)){0,5}(?:\.\d+)?"
_NUMBER = re.compile(
    rf"""(?=\d|\b[zotfsen])  # Only for speed: what a number can start with.
        (?: (?<!\d)(?P<digits>{_DIGITS})(?!\d)
           | \b(?P<tens>{"|".join(_TENS.split())})(?:[ -](?P<units>{"|".join(_SMALL.split()[1:10])}))?\b
           | \b(?P<small>{"|".join(_SMALL.split())})\b )
        (?:\ ?(?P<scale>{"|".join(_SCALES)})\b)?""",
    re.X | re.I | re.A,
)
_PART = re.compile(r"\d{1,15}|[a-z]+|[^\W\d_]")


def numbers_in(text: str) -> Iterator[tuple[float, int, int]]:
    """Yield each number's value, start and end. The word "one" is left out, as it seldom counts anything."""
    for found in _NUMBER.finditer(text):
        digits, *words, scale = (part and part.lower() for part in found.groups())
        value = float(digits.replace(",", "")) if digits else sum(_VALUES[word] for word in words if word)
        if found[0].lower() != "one":
            yield value * _SCALES.get(scale, 1), found.start(), found.end()


def numbers_meant_by(text: str) -> set[float]:
    """Return every number that could fairly be taken from the text: "both" is 2, and "5k" is also 5."""
    meant = {value for value, _, _ in numbers_in(text)}
    for part in set(_PART.findall(text.lower())):
        if part.isdecimal():
            meant.add(int(part))
        elif part in _VALUES or part in _IMPLIED:
            meant.add(_VALUES.get(part) or _IMPLIED.get(part, 0))
        elif len(part) == 1 and part.isnumeric():  # Such as a Chinese numeral.
            meant.add(unicodedata.numeric(part))
    return meant
