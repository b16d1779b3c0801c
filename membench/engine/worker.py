"""The worker process: runs one job for its supervisor, then ends with everything that it started."""

import importlib
import logging
import os
import pickle
import signal
import sys
import threading
import time
from typing import NoReturn

from membench.engine.host import Host
from membench.errors import MembenchError, describe
from membench.models.processes import kill_descendants
from membench.settings import silence_telemetry

log = logging.getLogger(__name__)
_ORPHAN_FLUSH_S = 0.1
_WIND_DOWN_S = 3.0


def main() -> NoReturn:
    silence_telemetry()
    # Adapters may print or read, so the supervisor's pipes move off the standard streams.
    commands, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("membench").setLevel(logging.INFO)
    job, arguments = pickle.load(commands)
    os.environ["MEMBENCH_HOME"] = str(arguments["settings"].home)
    host = Host(commands, events)
    signal.signal(signal.SIGTERM, lambda *_: host.stop.set())
    threading.Thread(target=_watch, args=(host,), daemon=True).start()
    try:
        module, _, function = job.partition(":")
        host.send("result", getattr(importlib.import_module(module), function)(host, **arguments))
    except MembenchError as error:
        host.send("error", (type(error).__name__, str(error)))
    except Exception as error:
        log.warning("The job failed", exc_info=True)
        host.send("error", (MembenchError.__name__, describe(error)))
    _exit()


def _watch(host: Host) -> None:
    """With no supervisor left to escalate, or no run to wind down, the worker ends itself."""
    host.wait_for_stop()
    if host.run_ids:
        time.sleep(_ORPHAN_FLUSH_S if host.orphaned else _WIND_DOWN_S)
    _exit()


def _exit() -> NoReturn:
    # A normal exit would wait for the threads of a hung SDK.
    try:
        kill_descendants(os.getpid())
        sys.stderr.flush()
    finally:
        os._exit(0)
