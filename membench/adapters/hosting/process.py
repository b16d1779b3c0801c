"""Starts one process for a memory system, exchanges messages with it, and notices how it ends."""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from membench.adapters.hosting.services import Services
from membench.adapters.hosting.usage import UsageMeter
from membench.adapters.hosting.wire import encode, pack_error, unpack_error
from membench.errors import CallFailed
from membench.settings import silence_telemetry

_BOOT = Path(__file__).parent / "child" / "boot.py"
_WRONG_PYTHON = 86
_EXIT_WAIT_S = 5.0  # For replies that are still in the pipe, or for an exit status after it has closed.
_POSIX = os.name == "posix"

Inbox = queue.SimpleQueue[list[Any]]


@dataclass
class Ended(Exception):
    """The process ended before it replied."""

    cause: str  # Completes "The process ...".
    calls_in_flight: int  # 0 if it had ended before this request was made.


class SystemProcess:
    def __init__(self, python: str | None, directory: str) -> None:
        """Start the process. Raises OSError if `python` cannot be run."""
        self.cause: str | None = None  # Set once it has ended.
        self.ended_idle = False
        self.services: dict[int, Services] = {}  # By instance.
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._requests: dict[int, Inbox] = {}
        self._call_backs: dict[int, Inbox] = {}
        # Writing blocks while the process is stuck, and a caller must be free to time out.
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._gone = threading.Event()
        self._popen, self._lifeline = _spawn(python, directory)
        self.meter = UsageMeter(self._popen.pid)
        self._reader = threading.Thread(target=self._read, name="system-reader", daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, name="system-writer", daemon=True).start()
        threading.Thread(target=self._watch, name="system-watcher", daemon=True).start()

    def request(self, kind: str, *body: Any, timeout_s: float) -> Any:
        """Send a request, and return its result.

        Raises what the adapter raised, or `Ended`. A time-out ends the process.
        """
        number, inbox = next(self._numbers), Inbox()
        line = encode(kind, number, *body)
        with self._lock:
            if self.cause:
                raise Ended(self.cause, 0)
            self._requests[number] = inbox
        self._outbox.put(line)
        del line
        try:
            outcome, value = inbox.get(timeout=min(timeout_s, threading.TIMEOUT_MAX))
        except queue.Empty:
            self.end(f"timed out after {timeout_s:g} s")
            outcome, value = inbox.get()
        if outcome == "ended":
            self._gone.wait(_EXIT_WAIT_S)  # Its successor may need its files' locks.
            raise Ended(*value)
        self.meter.sample_if_due()
        if outcome == "raised":
            raise unpack_error(value)
        return value

    def release(self, instance: int) -> None:
        self.services.pop(instance, None)
        self._outbox.put(encode("release", instance))

    def end(self, cause: str) -> None:
        """Kill the process and everything that it started, and fail its open requests with `cause`."""
        if self._fail_requests(cause) and not self._gone.is_set():
            self.meter.sample(scan=True)
            self._popen.kill()
        self._gone.wait(_EXIT_WAIT_S)

    def abandon(self) -> None:
        """Kill the process without taking a lock or waiting, so that the garbage collector may call this."""
        self._popen.kill()

    def _fail_requests(self, cause: str) -> bool:
        with self._lock:
            if self.cause:
                return False
            self.cause, self.ended_idle = cause, not self._requests
            for inbox in self._requests.values():
                inbox.put(["ended", (cause, len(self._requests))])
            for inbox in self._call_backs.values():
                inbox.put([{"error": pack_error(CallFailed(f"The system's process {cause}."))}])
            self._requests.clear()
        return True

    def _watch(self) -> None:
        if hasattr(os, "waitid"):  # Leaves it unreaped, so that its CPU time can still be read.
            with suppress(OSError):
                os.waitid(os.P_PID, self._popen.pid, os.WEXITED | os.WNOWAIT)
            self.meter.sample()
        status = self._popen.wait()
        self.meter.kill_children()
        if self._lifeline is not None:
            with suppress(OSError):
                os.killpg(self._popen.pid, signal.SIGKILL)
            os.close(self._lifeline)
        self._outbox.put(b"")
        self._gone.set()
        self._reader.join(_EXIT_WAIT_S)
        self._fail_requests(_explain(status))

    def _write(self) -> None:
        assert self._popen.stdin
        with suppress(OSError), self._popen.stdin as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as pipe:
            for line in pipe:
                # Anything else was printed before our code took the pipe, or was cut off by a crash.
                with suppress(ValueError, TypeError, RecursionError):
                    self._receive(*json.loads(line))
        if not self._gone.wait(_EXIT_WAIT_S):
            self.end("closed its connection to membench")

    def _receive(self, kind: str, number: int, *body: Any) -> None:
        if kind == "ask":
            threading.Thread(target=self._serve, args=(number, *body), daemon=True).start()
            return
        with self._lock:
            if kind == "called back" and (inbox := self._call_backs.get(number)):
                inbox.put([*body])
            elif kind in ("returned", "raised") and len(body) == 1 and number in self._requests:
                self._requests.pop(number).put([kind, *body])

    def _serve(self, number: int, instance: int, service: str, arguments: list[Any]) -> None:
        inbox, began, called_back_s = Inbox(), time.perf_counter(), 0.0

        def call_back(argument: Any) -> Any:
            nonlocal called_back_s
            called_at = time.perf_counter()
            self._outbox.put(encode("call back", number, argument))
            [outcome] = inbox.get()
            called_back_s += time.perf_counter() - called_at
            return outcome

        with self._lock:
            if self.cause:
                return
            self._call_backs[number] = inbox
        try:
            if (services := self.services.get(instance)) is None:
                raise CallFailed("This context's memory is closed.")
            kind, value = "served", services.serve(service, arguments, call_back)
        except Exception as error:
            kind, value = "refused", pack_error(error)
        with self._lock:
            del self._call_backs[number]
        self._outbox.put(encode(kind, number, value, time.perf_counter() - began - called_back_s))


def _spawn(python: str | None, directory: str) -> tuple["subprocess.Popen[bytes]", int | None]:
    """Start the process, and return it with its lifeline.

    On POSIX that is a pipe whose closing kills the process's group, even if membench itself is killed.
    """
    silence_telemetry()
    watched, lifeline = os.pipe() if _POSIX else (None, None)
    passed = [] if watched is None else [watched]
    try:
        process = subprocess.Popen(
            [python or sys.executable, "-u", str(_BOOT), str(_BOOT.parents[3]), *map(str, passed)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=directory if Path(directory).is_dir() else None,
            env=os.environ | {"PYTHONIOENCODING": "utf-8:replace"},
            pass_fds=passed,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError:
        if lifeline is not None:
            os.close(lifeline)
        raise
    finally:
        for descriptor in passed:
            os.close(descriptor)
    return process, lifeline


def _explain(status: int) -> str:
    if status == _WRONG_PYTHON:
        return f"exited with status {status}, as it does under a Python older than 3.11"
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    name = names.get(-status, f"signal {-status}")
    return f"was killed by {name}" + (" (perhaps for lack of memory)" if name == "SIGKILL" else "")
