"""Shortens systems' names for display, to the options in which they differ.

Stored data, JSON, CSV and URLs keep the full name, which is the one that identifies a system.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from membench.errors import InputError
from membench.reports.model import Scorecard, System
from membench.reports.wording import listed
from membench.spec import SystemSpec
from membench.store.plan import SystemPlan

LONGEST = 32  # Letters. A longer name leaves out options for as long as the rest tell it apart.
_LONGEST_VALUE = 20
_LONGEST_IN_A_SENTENCE = 51
# The adapter's name, its options if it entered twice, and its run if a leaderboard has it twice.
_NAME = re.compile(r"(?P<base>.+?)(?: \((?P<options>[\w.-]+=.*)\))?(?P<run> \[.*\])?", re.DOTALL)
_Options = Mapping[str, str]


class ShownSystem(System):
    """A system under its short name."""

    full_name: str


def full_name(system: SystemPlan) -> str:
    return system.full_name if isinstance(system, ShownSystem) else system.name


def shortened(text: str, longest: int) -> str:
    """Cut a text to `longest` letters, in the middle, since variants of one thing differ at the end."""
    half = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def few(names: Sequence[str]) -> str:
    """List names within a sentence, however many and however long they are."""
    shown = [shortened(name, _LONGEST_IN_A_SENTENCE) for name in names]
    return listed(shown if len(shown) <= 3 else [*shown[:2], f"{len(shown) - 2} others"])


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Map each full name to a short one. Different names stay different, and a label stays as it is."""
    short = {name: name for name in names}
    families: dict[str, dict[str, _Options]] = defaultdict(dict)
    runs = {}
    for name in short:
        if parts := _NAME.fullmatch(name):
            families[parts["base"]][name] = _parsed(parts["options"])
            runs[name] = shortened(parts["run"] or "", LONGEST)
            short[name] = name.removesuffix(parts["run"] or "") + runs[name]
    for base, family in families.items():
        keys = _telling_keys(base, list(family.values()))
        for name, options in family.items():
            if options and keys:
                short[name] = _named(base, options, keys, list(family.values())) + runs[name]
    while clashes := {each for each, n in Counter(short.values()).items() if n > 1}:
        short = {name: name if each in clashes else each for name, each in short.items()}
    return short


def renamer(short: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that replaces the full names in a text with the short ones."""
    pattern = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: short.get(found[0], ""), text)


def for_display(card: Scorecard) -> Scorecard:
    """Copy a scorecard with short names in its figures, verdict and warnings. Never export the copy."""
    if any(isinstance(system, ShownSystem) for system in card.systems):
        return card
    short = short_names(system.name for system in card.systems)
    if all(name == each for name, each in short.items()):
        return card
    rename = renamer(short)
    kept = ("run", "disclosure", "systems", "questions", "published")
    systems = [
        ShownSystem.model_validate(dict(each) | {"name": short[each.name], "full_name": each.name})
        for each in card.systems
    ]
    renamed = {field: _renamed(value, rename) for field, value in card if field not in kept}
    return card.model_copy(update=renamed | {"systems": systems})


def _parsed(options: str | None) -> _Options:
    try:
        return SystemSpec.model_validate(f"any:{options}").options if options else {}
    except (InputError, ValueError):  # A label that only looks like options.
        return {}


def _differing(family: list[_Options]) -> list[str]:
    keys = dict.fromkeys(key for options in family for key in options)
    return [key for key in keys if len({options.get(key) for options in family}) > 1]


def _telling_keys(base: str, family: list[_Options]) -> list[str]:
    """Choose the options to show: those that differ, less any long one that the rest can do without."""

    def kinds(keys: list[str]) -> int:
        return len({tuple(options.get(key) for key in keys) for options in family})

    keys = _differing(family)
    for key in sorted(keys, key=lambda key: -max(len(key + options.get(key, "")) for options in family)):
        others = [other for other in keys if other != key]
        too_long = any(key in own and len(_named(base, own, keys, family)) > LONGEST for own in family)
        if too_long and kinds(others) == kinds(keys):
            keys = others
    return keys


def _named(base: str, options: _Options, keys: list[str], family: list[_Options]) -> str:
    """Write a short name such as `hybrid (window=2 +1)`, where +1 counts differing options left out."""
    shown = [f"{key}={_value(options[key])}" for key in keys if key in options]
    left_out = sum(key in options and key not in keys for key in _differing(family))
    return f"{base} ({', '.join(shown) or f'{keys[0]}=default'}{f' +{left_out}' * bool(left_out)})"


def _value(text: str) -> str:
    """Shorten an option's value. Of a long path or model name, the last part is kept."""
    if len(text) > _LONGEST_VALUE:
        text = re.split(r"[/\\]", text.rstrip("/\\"))[-1]
    return shortened(text, _LONGEST_VALUE)


def _renamed(value: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return rename(value)
    if isinstance(value, list):
        return [_renamed(each, rename) for each in value]
    if isinstance(value, dict):
        return {_renamed(key, rename): _renamed(each, rename) for key, each in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update={field: _renamed(each, rename) for field, each in value})
    return value
