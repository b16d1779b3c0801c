"""Opens, times, checks and removes one adapter instance in one namespace."""

import inspect
import json
import logging
import math
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from membench.adapters.protocol import Context
from membench.adapters.registry import ResolvedSystem
from membench.engine.case.echoed_secrets import EchoedSecrets
from membench.engine.case.timed_calls import Caller
from membench.errors import CallFailed
from membench.models.interface import Models
from membench.records import Hit, Query, Session
from membench.settings import Settings

T = TypeVar("T")
Timed = tuple[T, float | None]

log = logging.getLogger(__name__)
_SURPLUS_HITS_RECORDED = 50
_NOTICEABLE_WAIT_S = 0.005


def new_namespace() -> str:
    return f"membench-{secrets.token_hex(8)}"


def workspace_of(home: Path, namespace: str) -> Path:
    return home / "workspaces" / namespace


def remove_workspace(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise CallFailed(f"Cannot remove the folder {folder}. A program may still have its files open.")


class LiveMemory:
    """An open memory. `record` takes changes to its row, and whether they must be on disk on return."""

    def __init__(
        self,
        system: ResolvedSystem,
        namespace: str,
        models: Models,
        settings: Settings,
        record: Callable[[dict[str, Any], bool], None],
    ) -> None:
        self._system = system
        self._namespace = namespace
        self._models = models
        self._settings = settings
        self._record = record
        self._workspace = workspace_of(settings.home, namespace)
        self._caller = Caller(thread_safe=system.traits.thread_safe)
        self._adapter: Any = None
        self._warnings: list[str] = []
        self._secrets = EchoedSecrets(system, settings)

    def open(self, saved_state: Mapping[str, Any] | None, *, acknowledged: bool = False) -> None:
        """`saved_state` is None for a fresh namespace."""
        context = Context(
            namespace=self._namespace,
            workspace=self._workspace,
            models=self._models,
            settings=self._settings,
            state=self._secrets.restored_state(saved_state or {}),
            save_state=self._save_state,
            warn=self.warn,
            reopened=saved_state is not None,
            acknowledged=acknowledged,
        )

        def create() -> None:
            self._adapter = self._system.create()
            if hasattr(self._adapter, "open"):
                self._workspace.mkdir(parents=True, exist_ok=True)
                self._adapter.open(context)

        self._timed(create, "Opening the memory", self._settings.ingest_timeout_s)

    def load(self, sessions: list[Session]) -> float | None:
        timeout_s = self._settings.ingest_timeout_s
        return self._timed(lambda: self._adapter.load_sessions(sessions), "load_sessions", timeout_s)[1]

    def list_sources(self) -> list[tuple[str, ...]] | None:
        """The source ids of each stored memory, if the system can list them."""
        if not hasattr(self._adapter, "list_memories"):
            return None
        return self._timed(
            lambda: [*map(_sources, _checked(self._adapter.list_memories()))], "list_memories"
        )[0]

    def search(self, query: Query, evidence: Callable[[], list[str]]) -> Timed[list[Hit]]:
        traits = self._system.traits
        most = None if traits.exempt else query.k + _SURPLUS_HITS_RECORDED
        if traits.wants_evidence:
            return self._timed(
                lambda: _as_hits(self._adapter.search_evidence(query, evidence()), most), "search"
            )
        hits, seconds = self._timed(lambda: _as_hits(self._adapter.search(query), most), "search")
        # A control repeats only the data set, and `full-context` all of it for every question.
        return hits if traits.exempt else self._secrets.masked_hits(hits), seconds

    def answer(self, query: Query) -> Timed[str]:
        def ask() -> str:
            dated = hasattr(self._adapter, "answer_query")
            answer = self._adapter.answer_query(query) if dated else self._adapter.answer(query.text)
            if not isinstance(answer, str | int | float):
                raise CallFailed(f"answer must return text, not {type(answer).__name__}.")
            return self._secrets.masked(_storable(answer))

        return self._timed(ask, "answer")

    def warn(self, message: str) -> None:
        message = self._secrets.masked(str(message))
        if message not in self._warnings:
            log.warning("%s", message)
            self._warnings.append(message)
            self._record({"warnings": list(self._warnings)}, False)

    def close(self, *, remove: bool) -> None:
        """If removal fails, the namespace stays on record for `membench cleanup`."""
        try:
            try:
                if remove:
                    self._optional_hook("delete")
            finally:
                self._optional_hook("close")
        finally:
            self._caller.close()
        if remove:
            remove_workspace(self._workspace)
            self._record({"removed": True}, False)

    def _save_state(self, state: Mapping[str, Any]) -> None:
        self._record({"state": self._secrets.masked_state(json.loads(json.dumps(dict(state))))}, True)

    def _optional_hook(self, name: str) -> None:
        if hook := getattr(self._adapter, name, None):
            self._caller.call(hook, timeout_s=self._settings.search_timeout_s, what=name)

    def _timed(self, function: Callable[[], T], what: str, timeout_s: float | None = None) -> Timed[T]:
        """The time leaves out queueing and back-off, and is None where it would mislead."""
        models = self._models

        def measure() -> Timed[T]:
            waited, cached, began = models.waited_s, models.cache_hits, time.perf_counter()
            value = function()
            seconds, waited = time.perf_counter() - began, models.waited_s - waited
            if inspect.iscoroutine(value):
                value.close()
                raise CallFailed(f"{what} must be a plain function, not async.")
            others_waited_too = self._system.traits.thread_safe and waited > _NOTICEABLE_WAIT_S
            return value, None if others_waited_too or models.cache_hits > cached else max(
                seconds - waited, 0.0
            )

        try:
            if self._system.traits.plain_computation:
                return measure()
            return self._caller.call(
                measure, timeout_s=timeout_s or self._settings.search_timeout_s, what=what
            )
        finally:
            # An SDK may swallow or wrap a halt, and what it then holds or returns is incomplete.
            if models.halted:
                raise models.halted


def _as_hits(returned: Any, most: int | None) -> list[Hit]:
    return [_as_hit(hit) for hit in islice(_checked(returned), most)]


def _checked(returned: Any) -> Iterator[Hit]:
    if isinstance(returned, str | Mapping) or not isinstance(returned, Iterable):
        raise CallFailed(f"The adapter must return a list of membench.Hit, not {type(returned).__name__}.")
    for hit in returned:
        if not isinstance(hit, Hit):
            raise CallFailed(f"The adapter must return membench.Hit objects, not {type(hit).__name__}.")
        yield hit


def _as_hit(hit: Hit) -> Hit:
    if not isinstance(hit.text, str):
        raise CallFailed(f"A Hit's text must be a string, not {type(hit.text).__name__}.")
    score = float(hit.score) if hit.score is not None and math.isfinite(hit.score) else None
    return Hit(_storable(hit.text), _sources(hit), score, str(hit.date) if hit.date else None)


def _sources(hit: Hit) -> tuple[str, ...]:
    ids = hit.source_ids
    return (ids,) if isinstance(ids, str) else tuple(map(str, ids or ()))


def _storable(value: object) -> str:
    """Half a surrogate pair can be neither sent nor stored."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
