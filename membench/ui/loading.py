"""Keeps the reports of recent runs in memory, so that a page need not wait for a large one."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from membench.errors import MembenchError
from membench.reports.scorecard import Report
from membench.store.database import Database
from membench.store.jobs import ACTIVE
from membench.store.runs import get_run
from membench.store.tables import Run
from membench.ui.state import database

_KEPT = 16
_QUICK_S = 0.25
_REST = 4  # A slow report of a run in progress is rebuilt after this many times its own loading time.


@dataclass
class _CachedReport:
    report: Report
    revision: int
    took_s: float
    at: float = field(default_factory=time.monotonic)
    refreshing: bool = False


_loaded: OrderedDict[tuple[Path, str], _CachedReport] = OrderedDict()
_lock = threading.Lock()


def report_of(run: Run) -> Report:
    """Return a run's report. All tabs share it, so never change it.

    The report of a large run in progress may be a few seconds old.
    """
    db = database()
    with _lock:
        known = _loaded.get((db.path, run.id))
        if known is not None:
            _loaded.move_to_end((db.path, run.id))
            if known.revision >= run.revision:
                return known.report
            if run.state in ACTIVE and known.report.card.run.state in ACTIVE and known.took_s > _QUICK_S:
                if not known.refreshing and time.monotonic() - known.at > _REST * known.took_s:
                    known.refreshing = True
                    threading.Thread(target=_refresh, args=(db, run.id), daemon=True).start()
                return known.report
    return _load(db, run).report


def _refresh(db: Database, run_id: str) -> None:
    with suppress(MembenchError):
        _load(db, get_run(db, run_id))


def _load(db: Database, run: Run) -> _CachedReport:
    began = time.monotonic()
    loaded = _CachedReport(Report.of_run(db, run), run.revision, time.monotonic() - began)
    with _lock:
        _loaded[db.path, run.id] = loaded
        while len(_loaded) > _KEPT:
            _loaded.popitem(last=False)
    return loaded


Result = TypeVar("Result")
_DERIVED_KEPT = 6
_derived: OrderedDict[tuple[object, ...], tuple[object, Any]] = OrderedDict()


def derived(make: Callable[..., Result], *reports: Report) -> Result:
    """Return `make(*reports)`, cached by the reports' identity, since a changed run gets a new report."""
    key = (make, *map(id, reports))
    with _lock:
        known = _derived.get(key)
    result: Result = known[1] if known else make(*reports)
    with _lock:
        _derived[key] = (reports, result)  # Holding the reports keeps their ids from being reused.
        _derived.move_to_end(key)
        while len(_derived) > _DERIVED_KEPT:
            _derived.popitem(last=False)
    return result
