"""Replaces e-mail addresses, phone numbers, card numbers and keys with consistent stand-ins."""

import re
from collections import Counter, defaultdict

NOT_REDACTED = (
    "Names, postal addresses, dates of birth, account and identity numbers, and health details stay. So do "
    "passwords and keys in ordinary sentences, spelled-out addresses, and a phone number that is a bare run "
    "of digits with no word such as 'phone' before it."
)
_EMAILS, _PHONES, _CARDS, _KEYS = "e-mail addresses", "phone numbers", "card numbers", "keys"
_STAND_INS = {_EMAILS: "person{}@example.com", _PHONES: "[phone {}]", _CARDS: "[card {}]", _KEYS: "[key {}]"}

_SECRET_NAME = r"api[ _-]?key|access[_-]?key|secret(?:[_-]key)?|token|password|passwd"
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<![A-Za-z0-9_-])(?:(?:sk|pk|rk|m0|xox[a-z]|xapp|glpat|gh[pousr]|github_pat|hf|gsk|lsv2|whsec|npm)[-_]"
    r"(?=[\w-]{0,200}[A-Z0-9])[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)
_NAMED_KEY = re.compile(
    rf"""(?:(?:{_SECRET_NAME})["']? ?[:=] ?["']?|bearer )"""
    r"(?P<value>(?=[^\s\"']{0,200}\d)[\w+/=!@#$%^&*.~-]{7,}[\w+/=!#$%])",
    re.IGNORECASE | re.ASCII,
)
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}(?:'\w{1,30})?@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}")
_CARD = re.compile(
    r"(?<![\d+])(?<!\d[.-])[2-6]\d{3}(?:\d{9,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\d)"
)
_PHONE = re.compile(
    r"(?<![\w.+/-])(?:\+\d{1,3}(?:[ .-]?(?:\(\d{1,4}\)|\d)){6,13}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|(?!\d\d[ ./-]\d\d[ ./-]\d{4})\(?0[1-9]\d{0,3}\)?(?:[ .-]\d{2,8}){1,4})(?![\w:]|[.-]\d)",
    re.ASCII,
)
_NAMED_PHONE = re.compile(
    r"\b(?:phone|tel|telephone|mobile|cell|whatsapp|call me|text me)\b[^\d\n\[]{0,20}"
    r"(?P<value>(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){6,13})(?![\d:])",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d(?:[ .()-]{0,2}\d){6}")
_NOT_DIGIT = re.compile(r"\D")
_FEWEST_PHONE_DIGITS = 9  # Without a word that says it is one.


class Redactor:
    """The same value gets the same stand-in everywhere. Stand-ins are numbered, so they reveal nothing."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def __call__(self, text: str) -> str:
        text = _KEY.sub(lambda match: self._stand_in(_KEYS, match[0]), text)
        text = _NAMED_KEY.sub(lambda match: _label(match) + self._stand_in(_KEYS, match["value"]), text)
        if "@" in text:
            text = _EMAIL.sub(lambda match: self._stand_in(_EMAILS, match[0].casefold()), text)
        if _DIGITS.search(text):
            text = _PHONE.sub(self._unnamed_phone, _CARD.sub(self._card, text))
            text = _NAMED_PHONE.sub(lambda match: _label(match) + self._phone(match["value"]), text)
        return text

    def _card(self, match: re.Match[str]) -> str:
        digits = _NOT_DIGIT.sub("", match[0])
        return self._stand_in(_CARDS, digits) if _passes_luhn(digits) else match[0]

    def _unnamed_phone(self, match: re.Match[str]) -> str:
        return (
            self._phone(match[0]) if len(_NOT_DIGIT.sub("", match[0])) >= _FEWEST_PHONE_DIGITS else match[0]
        )

    def _phone(self, number: str) -> str:
        # The last digits are the same with and without a country code.
        return self._stand_in(_PHONES, _NOT_DIGIT.sub("", number)[-_FEWEST_PHONE_DIGITS:])

    def _stand_in(self, kind: str, value: str) -> str:
        self.counts[kind] += 1
        numbers = self._numbers[kind]
        return _STAND_INS[kind].format(numbers.setdefault(value, len(numbers) + 1))


def _label(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start("value")]


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in weighted) % 10 == 0
