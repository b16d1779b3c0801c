"""Counts what a loader repaired or left out, which the scorecard discloses."""

from collections import Counter
from dataclasses import replace

from membench.benchmarks.protocol import Identity


class Tally(Counter[str]):
    """Counts each repair or omission, keyed by the text of its note."""

    def noted(self, identity: Identity) -> Identity:
        notes = (f"{what}: {count:,}." for what, count in sorted(self.items()) if count)
        return replace(identity, notes=(*identity.notes, *notes))
