"""Replaces e-mail addresses, phone numbers, card numbers and keys with consistent stand-ins."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable

import regex

from membench.scoring.text import UNSPACED

NOT_REDACTED = (
    "Names, postal addresses, dates of birth, account and identity numbers, and health details stay. So do "
    "passwords and keys in ordinary sentences, spelled-out addresses, and a phone number that is a bare run "
    "of digits with no word such as 'phone' before it."
)
_EMAILS, _PHONES, _CARDS, _KEYS = "e-mail addresses", "phone numbers", "card numbers", "keys"
_STAND_INS = {_EMAILS: "email{}@example.com", _PHONES: "[phone {}]", _CARDS: "[card {}]", _KEYS: "[key {}]"}

_SECRET_NAME = (
    r"api[ _-]?key|access[_-]?key|secret(?:[_-]key)?|token|password|passwd"
    "|contraseña|passwort|kennwort|mot de passe|senha|[Пп]ароль|密[码碼钥鑰]|パスワード|비밀번호|पासवर्ड"
)
_PHONE_NAME = (
    r"\b(?:phone|tel|t[eé]l[eé](?:ph|f)on(?:e|o|nummer)?|mobile?|cell|whatsapp|call me|text me"
    r"|m[oó]vil|celular|telemóvel|handy(?:nummer)?|portable|телефон\w*)\b"
    "|电话|電話|手机|手機|携帯|전화|फ़?ोन|मोबाइल|هاتف"
)
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<![A-Za-z0-9_-])(?:(?:sk|pk|rk|m0|xox[a-z]|xapp|glpat|gh[pousr]|github_pat|hf|gsk|lsv2|whsec|npm)[-_]"
    r"(?=[\w-]{0,200}[A-Z0-9])[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)
_NAMED_KEY = re.compile(
    rf"""(?:(?:{_SECRET_NAME})["']? ?[:=是は] ?["']?|bearer )"""
    r"(?P<value>(?=[^\s\"']{0,200}\d)[\w+/=!@#$%^&*.~-]{7,}[\w+/=!#$%])",
    re.IGNORECASE | re.ASCII,
)
_SPACED = rf"[\w.+%\---[{UNSPACED}]]"  # Chinese words touch an address, and are no part of it.
_EMAIL = regex.compile(
    rf"(?<!{_SPACED}){_SPACED}{{1,64}}(?:'[a-zA-Z]{{1,30}})?@(?:[{_SPACED}--[.+%]]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}",
    regex.V1,
)
_CARD = re.compile(
    r"(?<![\d+])(?<!\d[.-])[2-6]\d{3}(?:\d{9,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\d)"
)
_PHONE = re.compile(
    r"(?<![\w.+/-])(?:\+\d{1,3}(?:[ .-]?(?:\(\d{1,4}\)|\d)){6,13}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|1[3-9]\d[ -]\d{4}[ -]\d{4}|\(\d\d\) ?\d{4,5}-\d{4}"  # China's and Brazil's.
    r"|(?!\d\d[ ./-]\d\d[ ./-]\d{4})\(?0[1-9]\d{0,3}\)?(?:[ .-]\d{2,8}){1,4})(?![\w:]|[.-]\d)",
    re.ASCII,
)
_NAMED_PHONE = re.compile(
    rf"(?:{_PHONE_NAME})[^\d\n\[]{{0,20}}"
    r"(?P<value>(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){6,13})(?![\d:])",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d(?:[ .()-]{0,2}\d){6}")
_WIDE_OR_NATIVE = re.compile(r"[\uff01-\uff5e]|[^\D0-9]")
_NOT_DIGIT = re.compile(r"\D")
_FEWEST_PHONE_DIGITS = 9  # Without a word that says it is one.


class Redactor:
    """Redacts texts. A value gets the same numbered stand-in everywhere, which reveals nothing of it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def __call__(self, text: str) -> str:
        for pattern in (_KEY, _NAMED_KEY):
            text = _replaced(text, pattern, lambda key: self._stand_in(_KEYS, key))
        if "@" in text or "＠" in text:
            text = _replaced(text, _EMAIL, lambda address: self._stand_in(_EMAILS, address.casefold()))
        if _DIGITS.search(_in_ascii(text)):
            text = _replaced(_replaced(text, _CARD, self._card), _PHONE, self._unnamed_phone)
            text = _replaced(text, _NAMED_PHONE, self._phone)
        return text

    def _card(self, number: str) -> str | None:
        digits = _NOT_DIGIT.sub("", number)
        return self._stand_in(_CARDS, digits) if _has_luhn_checksum(digits) else None

    def _unnamed_phone(self, number: str) -> str | None:
        return self._phone(number) if len(_NOT_DIGIT.sub("", number)) >= _FEWEST_PHONE_DIGITS else None

    def _phone(self, number: str) -> str:
        # The last digits are the same with and without a country code.
        return self._stand_in(_PHONES, _NOT_DIGIT.sub("", number)[-_FEWEST_PHONE_DIGITS:])

    def _stand_in(self, kind: str, value: str) -> str:
        self.counts[kind] += 1
        numbers = self._numbers[kind]
        return _STAND_INS[kind].format(numbers.setdefault(value, len(numbers) + 1))


def _replaced(text: str, pattern: re.Pattern[str], stand_in: Callable[[str], str | None]) -> str:
    """Replace each match, or its group `value`, that has a stand-in. The rest keeps its own characters."""
    parts, done = [], 0
    for match in pattern.finditer(_in_ascii(text)):
        group = "value" if "value" in pattern.groupindex else 0
        if replacement := stand_in(match[group]):
            parts += [text[done : match.start(group)], replacement]
            done = match.end(group)
    return "".join(parts) + text[done:]


def _in_ascii(text: str) -> str:
    """Replace full-width characters and other scripts' digits with ASCII, without moving any character."""

    def plain(found: re.Match[str]) -> str:
        return str(int(found[0])) if found[0].isdecimal() else unicodedata.normalize("NFKC", found[0])

    return text if text.isascii() else _WIDE_OR_NATIVE.sub(plain, text)


def _has_luhn_checksum(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in weighted) % 10 == 0
