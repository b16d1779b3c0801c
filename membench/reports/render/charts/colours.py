"""Assigns each system a colour. Colour is never the only cue: every mark also carries its name."""

import hashlib
from collections.abc import Iterable

from membench.reports.names import full_name
from membench.store.plan import SystemPlan

# Distinct from each other and from CONTROL under all three dichromacies, and visible on white and black.
PALETTE = ("#2F6FD0", "#E69F00", "#14A872", "#D55E00", "#55B8ED", "#D870C2", "#8A3FFC", "#A73959")
CONTROL = "#8C919B"
_SEED = 188715  # Chosen so that the built-in systems that usually meet hash to different colours.


def system_colours(systems: Iterable[SystemPlan]) -> dict[str, str]:
    """Return each system's colour. A name keeps it from run to run, unless a rival has taken it."""
    by_name = {full_name(system): system for system in systems}
    colours = dict.fromkeys(by_name, CONTROL)
    contenders = [name for name, system in by_name.items() if system.role == "contender"]
    contenders.sort(key=lambda name: (name != by_name[name].adapter, name))
    free, displaced = list(PALETTE), []
    for name in contenders:
        colours[name] = _preferred_colour(name)
        if colours[name] in free:
            free.remove(colours[name])
        else:
            displaced.append(name)
    for name in displaced:
        free = free or list(PALETTE)
        colours[name] = free.pop(0)
    return {by_name[name].name: colour for name, colour in colours.items()}


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def _preferred_colour(name: str) -> str:
    own_name = name.partition(" [")[0]  # A leaderboard adds the run to a name that two runs use.
    digest = hashlib.sha256(f"{_SEED}{own_name}".encode(errors="replace")).digest()
    return PALETTE[digest[0] % len(PALETTE)]
