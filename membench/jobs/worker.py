"""The worker process: runs one function for its supervisor, then ends with everything that it started."""

import importlib
import logging
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any, NoReturn

from membench.errors import MembenchError, describe
from membench.files import scratch_in
from membench.jobs.context import JobContext
from membench.models.processes import kill_descendants
from membench.settings import silence_telemetry

log = logging.getLogger(__name__)
_ORPHAN_FLUSH_S = 0.1


def main() -> NoReturn:
    silence_telemetry()
    # Adapters may print or read, so the supervisor's pipes move off the standard streams.
    commands, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("membench").setLevel(logging.INFO)
    target, secrets, arguments = pickle.load(commands)
    os.environ["MEMBENCH_HOME"] = str(arguments["settings"].home)
    sending = threading.Lock()

    def send(kind: str, value: Any) -> None:
        with sending, suppress(OSError):  # `_watch` learns that the supervisor is gone.
            events.write(pickle.dumps((kind, value)))
            events.flush()

    job = JobContext(send, secrets)
    signal.signal(signal.SIGTERM, lambda *_: job.stop.set())
    threading.Thread(target=_watch, args=(commands, job), daemon=True).start()
    try:
        module, _, function = target.partition(":")
        with scratch_in(arguments["settings"].home):
            result = getattr(importlib.import_module(module), function)(job, **arguments)
        # As bytes, since unpickling may import modules, which must not hold up the supervisor.
        send("result", pickle.dumps(result))
    except MembenchError as error:
        kind = next(each for each in type(error).__mro__ if each.__module__ == MembenchError.__module__)
        send("error", (kind.__name__, str(error)))
    except Exception as error:
        log.warning("The job failed", exc_info=True)
        send("error", (MembenchError.__name__, describe(error)))
    _exit()


def _watch(commands: IO[bytes], job: JobContext) -> None:
    """Stop the job when the supervisor sends a byte, or dies and so closes the pipe."""
    job.orphaned = not commands.read(1)
    job.stop.set()
    if job.ids:
        time.sleep(_ORPHAN_FLUSH_S if job.orphaned else job.wind_down_s)
    _exit()


def _exit() -> NoReturn:
    # A normal exit would wait for the threads of a hung SDK.
    try:
        kill_descendants(os.getpid())
        sys.stderr.flush()
    finally:
        os._exit(0)
