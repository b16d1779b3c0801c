"""Keeps one case's memory ready to search: ingests or reopens it, and again if its process ends."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from membench.adapters.hosting.host import calling_alone
from membench.engine.case.masking import MaskedHistory, new_id_tag
from membench.engine.case.memory import LiveMemory, Timed, new_namespace, workspace_of
from membench.engine.case.resources import RunResources, report_error
from membench.engine.scheduling.tasks import KeptMemory, Task
from membench.errors import CallFailed, Halt, ProcessDied, ProcessLost, StoreError, describe
from membench.records import Hit, Query
from membench.store.changes import MemoryChange, ProcessChange

T = TypeVar("T")
log = logging.getLogger(__name__)

# With no question answered in between, these give up a case, and the whole system.
MOST_DEATHS_IN_A_CASE = 3
MOST_FATAL_CASES = 5


class CaseMemory:
    def __init__(self, resources: RunResources, task: Task, history: MaskedHistory) -> None:
        self._resources, self._task, self._history = resources, task, history
        self._system = resources.systems[task.system]
        self._kept = task.kept if self._system.traits.reopenable else None
        self._owner = resources.assignment.run_id
        self._namespace = ""
        self._id_tag = ""
        self._live: LiveMemory | None = None
        self._ingested = False  # The namespace holds the whole history.
        self._searchable = False  # And `_live` was opened on it.
        self._failure: Exception | None = None
        self._deaths = 0
        self._preparing = threading.Lock()

    def prepare(self) -> list[tuple[str, ...]] | None:
        """Ingest or reopen. Returns the source ids of each stored memory, if the system can list them."""
        live = self._surviving(lambda live: live)
        try:
            sources = self._surviving(LiveMemory.list_sources)
        except (Halt, StoreError):
            raise
        except Exception as error:
            (self._live or live).warn(f"Its memories could not be listed. {describe(error)}")
            return None
        if sources is not None and not self._borrowed:
            self._record({"stored_items": len(sources)})
        return sources

    def search(self, query: Query, evidence: Callable[[], list[str]]) -> Timed[list[Hit]]:
        return self._asked(lambda live: live.search(query, evidence))

    def answer(self, query: Query) -> Timed[str]:
        return self._asked(lambda live: live.answer(query))

    def record_failure(self, message: str) -> None:
        if self._namespace and not self._borrowed:
            self._record({"status": "failed", "error": message})

    def close(self, *, wanted_later: bool) -> None:
        self._close(keep=self._borrowed or (self._ingested and wanted_later))
        if self._system.host and (usage := self._system.host.take_usage()).peak_memory_mb:
            resources = self._resources
            resources.sink.put(ProcessChange(resources.assignment.run_id, self._task.system, usage))

    @property
    def _borrowed(self) -> bool:
        """The memory is another run's, which an eval-only run must leave as it is."""
        return self._owner != self._resources.assignment.run_id

    def _asked(self, ask: Callable[[LiveMemory], T]) -> T:
        with self._resources.search_slots[self._task.system]:
            reply = self._surviving(ask)
        self._deaths = 0
        if self._system.host:
            self._system.host.fatal_in_a_row.clear()
        return reply

    def _surviving(self, use: Callable[[LiveMemory], T]) -> T:
        """A call that was one of several in flight at a death is repeated alone, to find the one at fault."""
        suspect = False
        while True:
            try:
                with calling_alone(suspect):
                    return use(self._searchable_memory())
            except ProcessLost as lost:
                suspect = suspect or lost.suspect
            except ProcessDied:
                assert self._system.host
                self._deaths += 1
                self._system.host.fatal_in_a_row.add(self._task.identity)
                raise

    def _searchable_memory(self) -> LiveMemory:
        with self._preparing:
            if self._live and self._searchable and not self._live.lost:
                return self._live
            self._require_tries_left()
            try:
                return self._open()
            except (ProcessDied, ProcessLost):
                raise
            except Exception as error:
                self._failure = error  # Or each remaining question would pay for an ingestion.
                raise

    def _require_tries_left(self) -> None:
        if self._failure:
            raise self._failure
        if self._deaths >= MOST_DEATHS_IN_A_CASE:
            raise CallFailed(
                f"Not tried: this case was given up after {MOST_DEATHS_IN_A_CASE} crashes or time-outs "
                "in a row. `membench resume` tries again."
            )
        if self._system.host and len(self._system.host.fatal_in_a_row) >= MOST_FATAL_CASES:
            raise CallFailed(
                f"Not tried: the system was given up after it crashed or timed out in {MOST_FATAL_CASES} "
                "cases in a row. `membench resume` tries again."
            )

    def _open(self) -> LiveMemory:
        resources, task, traits = self._resources, self._task, self._system.traits
        # The baselines have no SDK, and cache their vectors under an option of their own.
        sdk_scope = f"{task.system}/{task.case_id}" if self._system.host else ""
        models = resources.models(resources.assignment.run_id, task.system, "ingest", sdk_scope)
        if self._live:
            models.sleep(0)  # Raises once the run is cancelled.
            self._put_aside(self._live)
        kept, first_time = self._kept, not self._namespace
        if kept and not traits.remote and not workspace_of(resources.settings.home, kept.namespace).is_dir():
            kept = self._kept = None  # Its folder was deleted, or is on another machine of the cluster.
        self._owner = kept.run_id if kept else resources.assignment.run_id
        self._namespace = kept.namespace if kept else new_namespace()
        if first_time:  # A second ingestion keeps the ids, which questions in flight are still mapping back.
            self._id_tag = kept.id_tag if kept else new_id_tag()
            self._history.tag_ids(self._id_tag)
        if not kept:
            self._ingested = False
            row = {
                "system": task.system,
                "case_id": task.case_id,
                "repeat": task.repeat,
                "id_tag": self._id_tag,
            }
            size = {"turns": len(self._history), "history_tokens": self._history.tokens}
            self._record(row | size | {"remote": traits.remote}, traits.remote or traits.runs_local_code)
        record = partial(_record, resources, self._owner, self._namespace)
        self._live = live = LiveMemory(self._system, self._namespace, models, resources.settings, record)
        live.open(kept.state if kept else None, acknowledged=task.case_id in resources.spec.acknowledge)
        if not kept:
            self._record({"status": "ready", "write_s": live.load(self._history.masked())})
            log.info("%s ingested %s: %d turns", task.system, task.case_id, len(self._history))
        if traits.reopenable:
            self._kept = KeptMemory(self._owner, self._namespace, dict(live.state), self._id_tag)
        self._ingested = self._searchable = True
        models.phase = "answer" if traits.answers_itself else "search"
        return live

    def _put_aside(self, lost: LiveMemory) -> None:
        """What cannot be reopened is removed: loading into its namespace again could store things twice."""
        self._searchable = False
        if self._kept:
            self._kept = replace(self._kept, state=dict(lost.state))
        elif self._ingested:
            self._record({"status": "discarded"})
        else:
            self._record({"status": "failed", "error": "The system's process ended during ingestion."})
        self._close(keep=self._kept is not None)

    def _close(self, *, keep: bool) -> None:
        live, self._live = self._live, None
        if live is None:
            return
        if self._ingested and self._system.traits.reopenable and not keep:
            # Stored first, or a crash during removal would let a resume search what is left of it.
            self._record({"status": "discarded"}, durable=True)
        try:
            live.close(remove=not keep)
        except StoreError:
            raise
        except Exception as error:
            what = f"{self._task.system} could not close {self._task.case_id}"
            message = report_error(self._resources, error, what)
            live.warn(f"A memory was not closed or removed; `membench cleanup` tries again. {message}")

    def _record(self, columns: dict[str, Any], durable: bool = False) -> None:
        _record(self._resources, self._owner, self._namespace, columns, durable)


def _record(
    resources: RunResources, run_id: str, namespace: str, columns: dict[str, Any], durable: bool
) -> None:
    if "warnings" in columns:
        columns = columns | {"warnings": [resources.scrub(text) for text in columns["warnings"]]}
    resources.sink.put(MemoryChange(run_id, namespace, columns))
    if durable:
        resources.sink.flush()
