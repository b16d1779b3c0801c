"""Waits for a vendor's background work. A wait that runs out is an error, never an empty memory."""

import time
from collections.abc import Callable

from membench.adapters.protocol import Context
from membench.errors import CallFailed

_SHORTEST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 15.0
_PAUSE_SHARE = 0.1  # Of the time waited so far, so polling adds at most a tenth to a long ingest.


def wait_until(done: Callable[[], bool], context: Context, what: str, *, brief: bool = False) -> None:
    """Poll `done`, which raises if the work failed. A `brief` wait gets the time of one call."""
    settings = context.settings
    limit_s, variable = (
        (settings.timeout_s, "MEMBENCH_TIMEOUT")
        if brief
        else (settings.ingest_timeout_s, "MEMBENCH_INGEST_TIMEOUT")
    )
    started = time.monotonic()
    while not done():
        waited_s = time.monotonic() - started
        if waited_s >= limit_s:
            raise CallFailed(f"{what} had not finished after {limit_s:g} s. Raise {variable} to wait longer.")
        pause_s = max(_SHORTEST_PAUSE_S, settings.backoff_s, min(waited_s * _PAUSE_SHARE, _LONGEST_PAUSE_S))
        context.models.sleep(min(pause_s, limit_s - waited_s))
