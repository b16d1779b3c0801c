"""Caches what was slow to derive from a report, for as long as the report itself is current."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

from membench.reports.scorecard import Report

Result = TypeVar("Result")
_KEPT = 6
_derived: OrderedDict[tuple[object, ...], tuple[object, Any]] = OrderedDict()
_lock = threading.Lock()


def derived(make: Callable[..., Result], *reports: Report) -> Result:
    """`make(*reports)`. A changed run has a new report, so identity is the key."""
    key = (make, *map(id, reports))
    with _lock:
        known = _derived.get(key)
    result: Result = known[1] if known else make(*reports)
    with _lock:
        _derived[key] = (reports, result)  # Holding the reports keeps their ids from being reused.
        _derived.move_to_end(key)
        while len(_derived) > _KEPT:
            _derived.popitem(last=False)
    return result
