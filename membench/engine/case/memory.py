"""Opens, times, checks and removes one adapter instance in one namespace."""

import json
import logging
import secrets
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from membench.adapters.hosting.host import HostedInstance, calling_alone
from membench.adapters.protocol import Context
from membench.adapters.registry import ResolvedSystem
from membench.engine.case.echoed_secrets import EchoedSecrets
from membench.engine.case.local_instance import LocalInstance
from membench.errors import CallFailed, ProcessLost
from membench.models.interface import Models
from membench.records import Hit, Query, Session
from membench.settings import Settings

T = TypeVar("T")
Timed = tuple[T, float | None]

log = logging.getLogger(__name__)
_SURPLUS_HITS_RECORDED = 50
_NOTICEABLE_WAIT_S = 0.005
_REMOVAL_TRIES = 5


def new_namespace() -> str:
    return f"membench-{secrets.token_hex(8)}"


def workspace_of(home: Path, namespace: str) -> Path:
    return home / "workspaces" / namespace


def remove_workspace(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise CallFailed(f"Cannot remove the folder {folder}. A program may still have its files open.")


class LiveMemory:
    """One open adapter instance. `record` is called with changes to its row, and whether to sync them.

    A call raises `ProcessDied` if it ends the system's process, and `ProcessLost` if another did or may have.
    """

    def __init__(
        self,
        system: ResolvedSystem,
        namespace: str,
        models: Models,
        settings: Settings,
        record: Callable[[dict[str, Any], bool], None],
        shared_workspace: Path | None = None,
    ) -> None:
        self._shared_workspace = shared_workspace
        self._system = system
        self._namespace = namespace
        self._models = models
        self._settings = settings
        self._record = record
        self._workspace = workspace_of(settings.home, namespace)
        self._turn = nullcontext() if system.traits.thread_safe else threading.Lock()
        self._instance: HostedInstance | LocalInstance | None = None
        self._hooks: list[str] = []
        self._deleted = False
        self._warnings: list[str] = []
        self._secrets = EchoedSecrets(system, settings)
        self.state: Mapping[str, Any] = {}  # As last recorded.

    @property
    def lost(self) -> bool:
        """Whether its process has ended, so that it must be opened or ingested again."""
        return self._instance is not None and self._instance.lost

    def offers(self, hook: str) -> bool:
        """Whether the opened adapter has an optional method, such as `forget` or `delete`."""
        return hook in self._hooks

    def open(self, saved_state: Mapping[str, Any] | None, *, acknowledged: bool = False) -> None:
        """Create the adapter and open its namespace. `saved_state` is None for a new namespace."""
        self.state = saved_state or {}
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
            shared_workspace=self._shared_workspace,
        )
        what, timeout_s, host = "Opening the memory", self._settings.ingest_timeout_s, self._system.host
        self._instance = host.instance() if host else LocalInstance(self._system)
        self._hooks = self._timed("create", what=what, timeout_s=timeout_s)[0]
        if self.offers("open"):
            self._workspace.mkdir(parents=True, exist_ok=True)
            self._timed("open", context, what=what, timeout_s=timeout_s)

    def load(self, sessions: list[Session]) -> float | None:
        self._deleted = False
        return self._timed("load_sessions", sessions, timeout_s=self._settings.ingest_timeout_s)[1]

    def listing(self) -> list[Hit] | None:
        """Every stored memory, if the system can list them."""
        if not self.offers("list_memories"):
            return None
        return self._secrets.masked_hits(self._timed("list_memories")[0])

    def search(self, query: Query, evidence: Callable[[], list[str]] = list) -> Timed[list[Hit]]:
        traits = self._system.traits
        most = None if traits.exempt else query.k + _SURPLUS_HITS_RECORDED
        if traits.wants_evidence:
            return self._timed("search_evidence", query, evidence(), most_hits=most, what="search")
        hits, seconds = self._timed("search", query, most_hits=most)
        # A control repeats only the data set, and `full-context` all of it for every question.
        return hits if traits.exempt else self._secrets.masked_hits(hits), seconds

    def answer(self, query: Query) -> Timed[str]:
        answer, seconds = self._timed("answer", query)
        return self._secrets.masked(answer), seconds

    def forget(self, session_ids: Sequence[str]) -> float | None:
        """Remove some sessions, if it `offers("forget")`. Returns the seconds that it took."""
        return self._timed("forget", list(session_ids), timeout_s=self._settings.ingest_timeout_s)[1]

    def delete(self) -> float | None:
        """Remove the whole user, if it `offers("delete")`. It stays open, so it can be searched again."""
        seconds = self._timed("delete")[1]
        self._deleted = True
        return seconds

    def warn(self, message: str) -> None:
        message = self._secrets.masked(str(message))
        if message not in self._warnings:
            log.warning("%s", message)
            self._warnings.append(message)
            self._record({"warnings": list(self._warnings)}, False)

    def close(self, *, remove: bool) -> None:
        """Close the memory, and with `remove` delete it. If that fails, `membench cleanup` retries."""
        beyond_its_folder = self._system.traits.remote or self._shared_workspace
        try:
            try:
                if remove and beyond_its_folder and self.offers("delete") and not self._deleted:
                    self._delete_in_any_process()
            finally:
                if self.offers("close"):
                    with suppress(ProcessLost):  # Which closed it too.
                        self._call("close")
        finally:
            self._hooks = []
            if self._instance:
                self._instance.release()
        if remove:
            remove_workspace(self._workspace)
            self._record({"removed": True}, False)

    def remove(self, saved_state: Mapping[str, Any]) -> None:
        """Reopen what an earlier process left, in order to remove it."""
        opened = False
        try:
            self.open(saved_state)
            opened = True
        finally:
            self.close(remove=opened)

    def _save_state(self, state: Mapping[str, Any]) -> None:
        self.state = self._secrets.masked_state(json.loads(json.dumps(dict(state))))
        self._record({"state": self.state}, True)

    def _delete_in_any_process(self) -> None:
        """Delete the memory, from a new instance if the old one's process has died."""
        suspect = False
        for tries_left in reversed(range(_REMOVAL_TRIES)):
            try:
                with calling_alone(suspect):
                    if self.lost:
                        self.open(self.state)
                    self._call("delete")
                return
            except ProcessLost as lost:
                if not tries_left:
                    raise
                suspect = suspect or lost.suspect

    def _call(self, hook: str) -> None:
        """Call a hook that takes no arguments. Unlike `_timed`, it works after the run has halted."""
        assert self._instance
        with self._turn:
            self._instance.call(hook, (), None, hook, self._settings.search_timeout_s)

    def _timed(
        self,
        method: str,
        *arguments: Any,
        most_hits: int | None = None,
        what: str | None = None,
        timeout_s: float | None = None,
    ) -> Timed[Any]:
        """Call a method, and return its value and its time without waits, or None if that misleads."""
        assert self._instance
        models, timeout_s = self._models, timeout_s or self._settings.search_timeout_s
        earlier_cut = models.last_cut
        try:
            with self._turn:
                earlier_cut = models.last_cut  # Again, since an earlier turn may have met one.
                waited, cached = models.waited_s, models.cache_hits
                value, seconds = self._instance.call(method, arguments, most_hits, what or method, timeout_s)
                waited, used_cache = models.waited_s - waited, models.cache_hits > cached
        finally:
            # An SDK may swallow a halt or a cut prompt, and what it then holds or returns is incomplete.
            if models.halted:
                raise models.halted
            if (cut := models.last_cut) and cut is not earlier_cut:
                raise CallFailed(str(cut))
        others_waited_too = self._system.traits.thread_safe and waited > _NOTICEABLE_WAIT_S
        return value, None if others_waited_too or used_cache else max(seconds - waited, 0.0)
