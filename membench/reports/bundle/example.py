"""Imports the recorded example, a judged run that ships with membench so that it can be read with no key."""

from membench.benchmarks.bundled import bundled
from membench.reports.bundle.importing import import_file
from membench.store.database import Database
from membench.store.imported import Arrival

EXAMPLE = bundled("examples/recorded.membench")
# Two systems are right, one serves an outdated fact, and one finds nothing.
FIRST_QUESTION = "demo-bakery#6"


def import_example(db: Database) -> Arrival:
    return import_file(db, EXAMPLE)
