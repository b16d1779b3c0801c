"""Holds results for the moment between their arrival and their commit, so that a kill loses none.

An append is one system call, and outlives the process. Waiting for each commit instead would take a
fifth of a worker's time on a fast endpoint.
"""

import itertools
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from membench.store.changes import ResultChange, VerdictChange

Replayable = ResultChange | VerdictChange


class Journal:
    """Logs changes to two files in turn: one grows while the other is committed. Not thread-safe."""

    def __init__(self, home: Path, run_id: str) -> None:
        (home / "locks").mkdir(exist_ok=True)
        self._files = [path.open("ab", buffering=0) for path in _paths(home, run_id)]
        self._numbers = itertools.count()

    def append(self, change: Replayable) -> None:
        """Log a result or a verdict, which are the changes that can safely be applied twice."""
        if isinstance(change, ResultChange) or change.judgment.grade:
            with suppress(OSError):  # A full disk is reported by the commit.
                self._files[0].write(pickle.dumps((next(self._numbers), change)))

    def turn(self) -> None:
        """Switch to the other file and empty it, since everything in it has been committed."""
        self._files.reverse()
        self._files[0].truncate(0)

    def close(self) -> None:
        for file in self._files:
            file.close()


def left_behind(home: Path, run_id: str) -> list[Replayable]:
    """Return, in order, the changes that a process which died may not have committed."""
    entries = [entry for path in _paths(home, run_id) for entry in _read(path)]
    return [change for _, change in sorted(entries, key=lambda entry: entry[0])]


def discard(home: Path, run_id: str) -> None:
    for path in _paths(home, run_id):
        path.unlink(missing_ok=True)


def _paths(home: Path, run_id: str) -> list[Path]:
    return [home / "locks" / f"{run_id}.journal-{side}" for side in "ab"]


def _read(path: Path) -> Iterator[tuple[int, Replayable]]:
    # A missing file, a torn entry or another version's records only mean that some calls are made again.
    with suppress(Exception), path.open("rb") as file:
        while True:
            yield pickle.load(file)
