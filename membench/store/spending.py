"""Totals what runs have spent, and books the calls that a stopped run left unsettled."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import update
from sqlmodel import col

from membench.models.spending.ledger_file import read_liability
from membench.store.database import Database
from membench.store.tables import Run

_ROUNDING_USD = 1e-9
_CHARGED = """
SELECT unsettled_usd + (SELECT total(cost_usd) FROM usage WHERE run_id = run.id) FROM run WHERE id = ?
"""


def ledger_path(db: Database, run_id: str) -> Path:
    return db.home / "locks" / f"{run_id}.budget"


def charged_usd(db: Database, run_ids: Sequence[str]) -> float:
    """What counts against these runs' budget: known spending, and the worst case of unsettled calls."""
    return float(sum(usd for run_id in run_ids for (usd,) in db.rows(_CHARGED, [run_id])))


def book_unsettled(db: Database, run_id: str) -> None:
    """Store whatever the run's ledger file holds beyond the booked usage. The caller owns the run.

    It does no harm to do this twice, so a kill may come at any point.
    """
    path = ledger_path(db, run_id)
    liability = read_liability(path)
    if liability and (unbooked := liability.usd - charged_usd(db, liability.accounts)) > _ROUNDING_USD:
        raised = {"unsettled_usd": Run.unsettled_usd + unbooked, "revision": Run.revision + 1}
        with db.write() as session:
            session.connection().execute(update(Run).where(col(Run.id) == run_id).values(raised))
    path.unlink(missing_ok=True)
