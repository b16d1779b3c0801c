"""Collects the values of the fields that results are broken down by."""

import unicodedata
from collections.abc import Iterable, Mapping

from membench.errors import InputError

MOST_VALUES = 100


class SegmentValues:
    """Gives each segment's value its first spelling, so that `Team` and `team` are one segment."""

    def __init__(self) -> None:
        self._spellings: dict[str, dict[str, str]] = {}

    def spelled(self, segments: Mapping[str, str]) -> dict[str, str]:
        spelled = {}
        for name, value in segments.items():
            known = self._spellings.setdefault(name, {})
            spelled[name] = known.setdefault(unicodedata.normalize("NFKC", value).casefold(), value)
            if len(known) > MOST_VALUES:
                raise InputError(
                    f"The segment {name[:40]!r} has more than {MOST_VALUES} values. "
                    "Choose a field that many people share, such as their plan or language."
                )
        return spelled

    def require(self, names: Iterable[str], advice: str = "") -> None:
        for name in names:
            if name not in self._spellings:
                raise InputError(f"No record has the field {name!r} to break results down by.{advice}")
