"""Opens one namespace for each user on demand, and rebuilds it from the request log after a failure."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from membench.adapters.generic.aml import AddRequest, SearchRequest
from membench.adapters.hosting.host import calling_alone
from membench.adapters.system import ResolvedSystem
from membench.engine.case.memory import LiveMemory, new_namespace, workspace_of
from membench.errors import Halt, MembenchError, ProcessLost, describe
from membench.integrations.serve.models import RenewedModels
from membench.integrations.serve.request_log import RequestLog, SavedUser
from membench.integrations.serve.translation import sessions_of
from membench.records import Hit, Query
from membench.redaction import Scrubber
from membench.settings import Settings

log = logging.getLogger(__name__)


class Conflict(MembenchError):
    """A request id was used before, for other content."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    memory: LiveMemory | None = None


class Users:
    """Serves users' requests: different users at once, and each user's one at a time."""

    def __init__(
        self,
        system: ResolvedSystem,
        settings: Settings,
        log: RequestLog,
        models: RenewedModels,
        most_open: int = 64,
    ) -> None:
        self._system, self._settings, self._log, self._models = system, settings, log, models
        self._most_open = most_open
        self._lock = threading.Lock()
        self._slots: dict[str, _Slot] = {}  # The most recently used comes last.
        self.scrub = Scrubber([*settings.secrets(), *system.secrets])

    def add(self, request: AddRequest) -> None:
        user = request.user_id
        with self._turn_of(user) as slot:
            if earlier := self._log.request(user, request.request_id):
                if earlier != request:
                    raise Conflict("This request_id was used before, for other content.")
                return
            memory = self._opened(user, slot)
            self._log.mark(user, in_step=False)
            try:
                memory.load(sessions_of(request, self._log.count(user)))
                self._log.append(request)
                self._log.mark(user, in_step=True)
            except Exception:
                self._shut(slot)  # It may hold part of the request, which a retry would double.
                raise

    def search(self, request: SearchRequest) -> list[Hit]:
        """Search a user's memory. A system that answers itself gives its answer as the only hit."""
        if not self._log.count(request.user_id):
            return []
        query = Query(request.query, request.top_k)
        with self._turn_of(request.user_id) as slot:
            try:
                return self._recall(self._opened(request.user_id, slot), query)
            except ProcessLost:  # Another user's request may be what ended the process.
                with calling_alone():
                    return self._recall(self._opened(request.user_id, slot), query)

    def close(self) -> None:
        for slot in list(self._slots.values()):
            with slot.lock:
                self._shut(slot)

    def _recall(self, memory: LiveMemory, query: Query) -> list[Hit]:
        if self._system.traits.answers_itself:
            return [Hit(memory.answer(query)[0])]
        return memory.search(query)[0][: query.k]

    @contextmanager
    def _turn_of(self, user: str) -> Iterator[_Slot]:
        with self._lock:
            slot = self._slots[user] = self._slots.pop(user, _Slot())
            in_use = [other for other in self._slots.values() if other.memory and other is not slot]
        # Only what can be reopened is closed: rebuilding anything else might cost money.
        surplus = max(len(in_use) + 1 - self._most_open, 0) if self._system.traits.reopenable else 0
        for idle in in_use[:surplus]:
            if idle.lock.acquire(blocking=False):
                self._shut(idle)
                idle.lock.release()
        with slot.lock:
            try:
                yield slot
            except Halt:
                self._shut(slot)
                self._models.renew()
                raise

    def _opened(self, user: str, slot: _Slot) -> LiveMemory:
        if slot.memory and not slot.memory.lost:
            return slot.memory
        self._shut(slot)
        saved = self._log.saved(user)
        try:
            if saved and self._can_reopen(saved):
                slot.memory = self._live(user, saved.namespace)
                slot.memory.open(saved.state)
                return slot.memory
            if saved:
                self._discard(user, saved)
            namespace = new_namespace()
            self._log.begin_namespace(user, namespace)
            slot.memory = self._live(user, namespace)
            slot.memory.open(None)
            requests = enumerate(self._log.requests(user))
            if sessions := [one for number, request in requests for one in sessions_of(request, number)]:
                slot.memory.load(sessions)
            self._log.mark(user, in_step=True)
            return slot.memory
        except Exception:
            self._shut(slot)
            raise

    def _can_reopen(self, saved: SavedUser) -> bool:
        has_folder = workspace_of(self._settings.home, saved.namespace).is_dir()
        return saved.in_step and has_folder and self._system.traits.reopenable

    def _discard(self, user: str, saved: SavedUser) -> None:
        memory = self._live(user, saved.namespace)
        try:
            try:
                if self._system.traits.remote:
                    memory.open(saved.state)
            finally:
                memory.close(remove=True)
        except Exception as error:
            log.error("Could not remove %s: %s", saved.namespace, self.scrub(describe(error)))

    def _live(self, user: str, namespace: str) -> LiveMemory:
        def record(changes: dict[str, Any], durably: bool) -> None:
            if "state" in changes:
                self._log.save_state(user, namespace, changes["state"])

        return LiveMemory(self._system, namespace, self._models.client(), self._settings, record)

    def _shut(self, slot: _Slot) -> None:
        memory, slot.memory = slot.memory, None
        try:
            if memory:
                memory.close(remove=False)
        except Exception as error:
            log.error("Could not close a memory: %s", self.scrub(describe(error)))
