"""The main loop of a system's process: loads the class, then serves the engine's calls to its instances."""

import inspect
import json
import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, NoReturn

from membench.adapters.hosting.calls import call_method, checked_result, hooks_of
from membench.adapters.hosting.child.context import EngineModels, build_context, build_settings
from membench.adapters.hosting.child.link import Link, transport_s
from membench.adapters.hosting.wire import pack_error
from membench.adapters.loading.options import Constructor
from membench.adapters.loading.source import Source, installed_version
from membench.adapters.loading.user_code import describe_class, is_async, place_in_user_code
from membench.errors import CallFailed, InputError, describe
from membench.records import Query

Timed = tuple[Any, float]


def main() -> NoReturn:
    # Adapters may print or read, so the engine's pipes move off the standard streams.
    requests, link = os.fdopen(os.dup(0), "rb"), Link(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    server = _Server(link)
    try:
        for line in requests:
            kind, number, *body = json.loads(line)
            if kind == "load":  # On the main thread, since an import may set a signal handler.
                server.reply(number, partial(server.load, *body))
            elif kind == "call":
                server.dispatch(number, *body)
            elif kind == "release":
                server.release(number)
            else:
                link.deliver(kind, number, body)
    except Exception:
        logging.getLogger(__name__).exception("A system's process failed")
    finally:
        os._exit(1)  # A normal exit would wait for the threads of a hung SDK.


class _Server:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._adapters: dict[int, Any] = {}
        self._threads: dict[int, queue.SimpleQueue[Callable[[], None] | None]] = {}
        self._first_open = threading.Lock()

    def load(self, fields: dict[str, Any], options: dict[str, str], log_level: int) -> dict[str, Any]:
        """Import the class, and describe it."""
        logging.getLogger("membench").setLevel(log_level)
        source = Source(**fields)
        make = source.load()
        described: dict[str, Any]
        # Two threads that import one library can see it half loaded, and built-in adapters import late.
        self._imports_late = source.kind == "built-in"
        if source.kind == "built-in":
            info, described = make.info, {"sdk_version": installed_version(make.info.sdk)}
            arguments = Constructor(make, info).arguments(source.adapter, options)
            self._thread_safe, self._async = make(**arguments).traits.thread_safe, is_async(make)
        else:
            constructor = Constructor(make)
            arguments = constructor.arguments(source.adapter, options)
            example = make if isinstance(make, type) else self._example(source, partial(make, **arguments))
            info, traits = describe_class(example, source.adapter)
            self._thread_safe, self._async = traits.thread_safe, is_async(example)
            described = {"title": info.title, "traits": asdict(traits), "arguments": arguments}
            described["options"] = constructor.applied(arguments)
        self._make = partial(make, **arguments)
        return described

    def reply(self, number: int, work: Callable[[], Any]) -> None:
        try:
            returned = work()
            _take_pending_signals()
            self._link.send("returned", number, returned)
        except Exception as error:
            self._link.send("raised", number, pack_error(error, place_in_user_code(error)))

    def dispatch(self, number: int, instance: int, *call: Any) -> None:
        """Run a call on a thread.

        An instance that is not thread-safe always gets the same one, as SQLite needs.
        """
        work = partial(self.reply, number, partial(self._call, instance, *call))
        if self._thread_safe:
            threading.Thread(target=work, daemon=True).start()
            return
        if instance not in self._threads:
            self._threads[instance] = queue.SimpleQueue()
            threading.Thread(target=_work_through, args=(self._threads[instance],), daemon=True).start()
        self._threads[instance].put(work)

    def release(self, instance: int) -> None:
        def drop() -> None:
            self._adapters.pop(instance, None)

        if calls := self._threads.pop(instance, None):
            calls.put(drop)
            calls.put(None)
        else:
            threading.Thread(target=drop, daemon=True).start()  # Its finalizer may ask the engine.

    def _example(self, source: Source, factory: Callable[[], Any]) -> Any:
        """Make and close one instance, which is the only way to learn what a factory makes."""
        try:
            example = _timed("The factory", factory, lambda made: made, on_loop=False)[0]
        except Exception as error:
            raise InputError(f"The factory {source.adapter} failed: {describe(error)}") from None
        with suppress(Exception):
            _timed("close", example.close, lambda _: None, on_loop=False)
        return example

    def _call(self, instance: int, method: str, arguments: list[Any], most_hits: int | None) -> Timed:
        ask = partial(self._link.ask, instance)
        if method == "create":
            self._adapters[instance], seconds = _timed(method, self._make, lambda made: made, self._async)
            return hooks_of(self._adapters[instance]), seconds
        if method in ("search", "answer"):
            arguments = [Query(**arguments[0])]
        elif method == "open":
            arguments = [build_context(ask, arguments[0])]
        elif method == "check":
            arguments = [build_settings(arguments[0]), EngineModels(ask)]
        start = partial(call_method, self._adapters[instance], method, arguments)
        check = partial(checked_result, method, most_hits=most_hits)
        call = partial(_timed, method, start, check, self._async and not self._thread_safe)
        if self._imports_late and method in ("check", "open"):
            with self._first_open:
                if self._imports_late:
                    try:
                        return call()
                    finally:
                        self._imports_late = False
        return call()


def _take_pending_signals() -> None:
    """Die now of a fatal signal that this call sent to the process, or the next call would get the blame.

    The kernel hands such a signal to any thread, which may be slow to wake. Changing the mask claims it.
    `faulthandler` stays off for the same reason: a reply could go out while it prints.
    """
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV]))


def _work_through(calls: "queue.SimpleQueue[Callable[[], None] | None]") -> None:
    while call := calls.get():
        call()
        del call  # Or it would hold a whole history until the next one.


def _timed(what: str, start: Callable[[], Any], check: Callable[[Any], Any], on_loop: bool) -> Timed:
    """Make a call, awaiting it if it is async. `on_loop` makes even a plain call on the loop's thread."""
    overheads: list[float] = []
    transport_s.set(overheads)

    async def awaited(begin: Callable[[], Any]) -> Timed | BaseException:
        began = time.perf_counter()
        try:
            returned = begin()
            if inspect.isawaitable(returned):
                returned = await returned
            if inspect.isasyncgen(returned):
                returned = [item async for item in returned]
            return check(returned), time.perf_counter() - began
        except BaseException as error:  # Raised here, a SystemExit would stop the loop.
            return error

    try:
        began = time.perf_counter()
        returned = None if on_loop else start()
        seconds = time.perf_counter() - began
        if on_loop or inspect.isawaitable(returned) or inspect.isasyncgen(returned):
            from membench.adapters.support.event_loop import wait_for

            outcome = wait_for(awaited(start if on_loop else lambda: returned))
            if isinstance(outcome, BaseException):
                raise outcome
            value, seconds = outcome[0], seconds + outcome[1]
        else:
            value, seconds = check(returned), time.perf_counter() - began
    except Exception:
        raise
    except BaseException as error:  # An SDK's sys.exit, or asyncio's cancellation.
        raise CallFailed(f"{what} ended with {error!r}.") from None
    return value, max(seconds - sum(overheads), 0.0)
