"""Converts dates, as people and programs spell them, to ISO 8601. Nothing is guessed."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from membench.errors import InputError

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})(?!\d)[日.]?")
_YEAR_LAST = re.compile(r"(?<![\d:])(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WEEKDAY = re.compile(r"\s*\([A-Za-z]{3,9}\)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# A part that the text lacks is taken from the default, so it differs between these two.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))
# Hours ahead of UTC. A name such as CST or IST stands for several zones, and is refused.
_ZONES = {
    **{"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5},
    **{"EST": -5, "EDT": -4, "BRT": -3, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2},
    **{"MESZ": 2, "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9},
    **{"KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


class BadDate(InputError):
    """An unreadable or ambiguous date. The code that catches it adds the file and the row."""


class AmbiguousDate(BadDate):
    """A date such as 01/02/2024, in which the day or the month could come first."""


def to_iso(value: object, order: str | None = None) -> str:
    """Convert a date to `2023-05-08`, or to `2023-05-08T13:56:00` if it has a time.

    Raises BadDate. `order` says whether 01/02/2024 has the day or the month first.
    """
    text = value.isoformat() if isinstance(value, date) else str(value)
    return _to_iso(" ".join(text.split()), order)


def settle_order(values: Iterable[object]) -> str | None:
    """Return the order of day and month that dates such as 25/03/2024 prove, unless they prove both."""
    proven = set()
    for value in values:
        text = str(value)
        if not _YEAR_FIRST.search(text) and (match := _YEAR_LAST.search(text)):
            proven.add(_proven_order(int(match[1]), int(match[3])))
    proven.discard(None)
    return proven.pop() if len(proven) == 1 else None


def _proven_order(first: int, second: int) -> str | None:
    if first > 12 >= second:
        return DAY_FIRST
    return MONTH_FIRST if second > 12 >= first else None


@lru_cache(maxsize=4096)
def _to_iso(text: str, order: str | None) -> str:
    try:
        parsed = _parse(text, order).replace(microsecond=0)
        parsed.utcoffset()  # Raises for an offset of a day or more.
    except (ValueError, ArithmeticError):
        raise BadDate(
            f"{text[:60]!r} is not a date with a day, a month and a year. Write it as 2024-03-25 14:30."
        ) from None
    return parsed.date().isoformat() if parsed.time() == time() and not parsed.tzinfo else parsed.isoformat()


def _parse(text: str, order: str | None) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    if _NUMBER.fullmatch(text):
        return _from_number(text)
    text = _WEEKDAY.sub("", text)
    if match := _YEAR_FIRST.search(text):
        day = date(*map(int, match.groups()))
    elif match := _YEAR_LAST.search(text):
        day = _year_last(match, order)
    else:
        return _from_words(text)
    rest = f"{text[: match.start()]} {text[match.end() :]}".strip(" ,").removeprefix("T")
    try:
        return datetime.fromisoformat(f"{day}T{rest or '00:00'}")
    except ValueError:
        return _from_words(f"{day} {rest}")


def _from_number(text: str) -> datetime:
    number = float(text)
    if len(text) == 8 and text.isdigit():
        return datetime.strptime(text, "%Y%m%d")
    if 20_000 <= number < 80_000:  # A spreadsheet's count of days, 1954 to 2119.
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:  # Unix time, 1973 to 2286.
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(text)


def _year_last(match: re.Match[str], order: str | None) -> date:
    first, second = int(match[1]), int(match[3])
    order = order or _proven_order(first, second)
    if order is None and first != second and max(first, second) <= 12:
        raise AmbiguousDate(
            f"the date {match[0]!r} is ambiguous: the day or the month could come first. "
            "Write dates as 2024-03-25."
        )
    day, month = (first, second) if order == DAY_FIRST else (second, first)
    if month > 12 >= day:
        raise BadDate(f"the date {match[0]!r} cannot be read {order}, as the other dates are.")
    year = int(match[4]) if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
    return date(year, month, day)


def _from_words(text: str) -> datetime:
    from dateutil import parser, tz

    def zone(name: str | None, offset: int | None) -> object:
        if name and offset is None:
            if name not in _ZONES:
                raise BadDate(
                    f"the time zone {name!r} in {text[:60]!r} is unknown or ambiguous. "
                    "Replace it with its offset, such as -06:00."
                )
            offset = 3600 * _ZONES[name]
        return None if offset is None else tz.tzoffset(None, offset)

    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)  # dateutil would read GMT+2 as two hours behind.
    first, second = (parser.parse(text, default=default, tzinfos=zone) for default in _DEFAULTS)  # type: ignore[arg-type]
    if first != second:
        raise ValueError(text)
    return first
