"""Starts worker processes. It imports next to nothing, so one can start before its job is known."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# At the collector's default threshold of 700 allocations, the imports alone set off hundreds of collections.
# The path entry comes last: it only matters for a checkout that was never installed.
_BOOT = (
    "import gc, sys; gc.set_threshold(50_000); sys.path.append(sys.argv[1]); "
    "from membench.jobs.worker import main; main()"
)
_spare: list[subprocess.Popen[bytes]] = []


def spawn_worker() -> subprocess.Popen[bytes]:
    if _spare:
        return _spare.pop()
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _BOOT, str(Path(__file__).parents[3])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "utf-8:replace"},
        # Ctrl-C must reach the supervisor alone, which then stops the worker in order.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


@contextmanager
def head_start() -> Iterator[None]:
    """Start a worker early, so that it loads its libraries while the caller loads its own."""
    _spare.append(spawn_worker())
    try:
        yield
    finally:
        while _spare:
            with _spare.pop() as unused:
                unused.kill()
