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

from membench.engine.process.channel import SupervisorChannel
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
    channel = SupervisorChannel(commands, events)
    signal.signal(signal.SIGTERM, lambda *_: channel.stop.set())
    threading.Thread(target=_watch, args=(channel,), daemon=True).start()
    try:
        module, _, function = job.partition(":")
        channel.send("result", getattr(importlib.import_module(module), function)(channel, **arguments))
    except MembenchError as error:
        channel.send("error", (type(error).__name__, str(error)))
    except Exception as error:
        log.warning("The job failed", exc_info=True)
        channel.send("error", (MembenchError.__name__, describe(error)))
    _exit()


def _watch(channel: SupervisorChannel) -> None:
    """With no supervisor left to escalate, or no run to wind down, the worker ends itself."""
    channel.wait_for_stop()
    if channel.run_ids:
        time.sleep(_ORPHAN_FLUSH_S if channel.orphaned else _WIND_DOWN_S)
    _exit()


def _exit() -> NoReturn:
    # A normal exit would wait for the threads of a hung SDK.
    try:
        kill_descendants(os.getpid())
        sys.stderr.flush()
    finally:
        os._exit(0)
