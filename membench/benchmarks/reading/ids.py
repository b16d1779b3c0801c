"""Finds ids that are spelled in several ways, or that a spreadsheet has damaged."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from membench.errors import InputError

_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_SPREADSHEET_DIGITS = 15
_WHOLE_FLOAT = re.compile(r"(?<=\d)\.0$")  # A column of numbers with a blank in it is saved as 501.0.
_MOST_EXAMPLES = 3


class Spellings(NamedTuple):
    merged: dict[str, str]  # Each later spelling of a person's id, and the first one.
    warnings: list[str]


def refuse_rounded(ids: Iterable[str]) -> None:
    ids = list(ids)
    long = [name for name in ids if name.isdigit() and len(name) >= _SPREADSHEET_DIGITS + 2]
    cut = long if len(long) > 1 and not any(name[_SPREADSHEET_DIGITS:].strip("0") for name in long) else []
    if rounded := next(filter(_SCIENTIFIC.fullmatch, ids), None) or next(iter(cut), None):
        raise InputError(
            f"A spreadsheet has rounded ids such as {rounded[:40]!r}, so different people may have merged "
            "into one. Use the export as it came, or import that column as text before saving."
        )


def spellings_of_people(ids: Iterable[str]) -> Spellings:
    """Find the ids that are one person's, spelt differently.

    `ANA` and `ana` are one person, but `aZ3k` and `Az3K` are two, since random ids differ by case.
    """
    ids = list(ids)
    refuse_rounded(ids)
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name in ids:
        alike[_plain(name).casefold()].append(name)
    same: list[list[str]] = []
    apart: list[list[str]] = []
    for names in alike.values():
        if len(names) > 1:
            forms = set(map(_plain, names))
            (same if len(forms) == 1 or all(map(_has_an_everyday_case, forms)) else apart).append(names)
    outcomes = {"are read as one person's": same, "are kept apart, as different people's": apart}
    return Spellings(
        {name: names[0] for names in same for name in names[1:]},
        [
            f"Ids that differ only in letter case or spelling {outcome} ({len(groups):,}): "
            + "; ".join(f"{one[:40]} and {other[:40]}" for one, other, *_ in groups[:_MOST_EXAMPLES])
            + "."
            for outcome, groups in outcomes.items()
            if groups
        ],
    )


def _plain(name: str) -> str:
    return _WHOLE_FLOAT.sub("", " ".join(unicodedata.normalize("NFKC", name).split()))


def _has_an_everyday_case(name: str) -> bool:
    return "@" in name or name in (name.lower(), name.upper(), name.title(), name.capitalize())
