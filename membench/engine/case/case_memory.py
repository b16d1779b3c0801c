"""Keeps one case's memory ready to search: ingests or reopens it, and again if its process ends."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from membench.adapters.hosting.host import calling_alone
from membench.adapters.protocol import SUBMITTED
from membench.engine.case.listing import keep_listing
from membench.engine.case.masking import MaskedHistory, new_id_tag
from membench.engine.case.memory import LiveMemory, Timed, new_namespace, workspace_of
from membench.engine.case.resources import RunResources, account_of, report_error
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
        self._wanted = self._loaded = 0  # Turns of the history, from the first.
        self._write_s: float | None = 0.0
        self._ingested = False  # The namespace holds `_loaded` turns, and no part of another.
        self._searchable = False  # And `_live` was opened on it.
        self._failure: Exception | None = None
        self._deaths = 0
        self._preparing = threading.Lock()
        self._turns = threading.Condition()
        self._asking: list[str] = []  # The run of each question in flight.

    def prepare(self, turns: int) -> list[Hit] | None:
        """Ingest the history up to this many turns, or reopen it. No question may be in flight.

        Returns every stored memory, if the system can list them.
        """
        self._wanted = turns
        live = self._surviving(lambda live: live)
        try:
            listing = self._surviving(LiveMemory.listing)
        except (Halt, StoreError):
            raise
        except Exception as error:
            (self._live or live).warn(f"Its memories could not be listed. {describe(error)}")
            return None
        if listing is not None and not self._borrowed:
            self._record({"stored_items": len(listing)})
        if listing is not None and self._system.traits.role != "control" and turns == len(self._history):
            keep_listing(self._resources, self._task, self._history, listing)
        return listing

    def search(self, run_id: str, query: Query, evidence: Callable[[], list[str]]) -> Timed[list[Hit]]:
        return self._asked(run_id, lambda live: live.search(query, evidence))

    def answer(self, run_id: str, query: Query) -> Timed[str]:
        return self._asked(run_id, lambda live: live.answer(query))

    def record_failure(self, message: str) -> None:
        if self._namespace and not self._borrowed:
            self._record({"status": "failed", "error": message})

    def close(self, *, wanted_later: bool) -> None:
        submitted = isinstance(self._failure, Halt) and self._live and self._live.state.get(SUBMITTED)
        self._close(keep=self._borrowed or (wanted_later and bool(self._ingested or submitted)))
        if self._system.host and (usage := self._system.host.take_usage()).peak_memory_mb:
            resources = self._resources
            resources.sink.put(ProcessChange(resources.assignment.run_id, self._task.system, usage))

    @property
    def _borrowed(self) -> bool:
        """Whether the memory belongs to another run, in which case it must be left unchanged."""
        return self._owner != self._resources.assignment.run_id

    @contextmanager
    def _turn_of(self, run_id: str) -> Iterator[None]:
        """Make the runs of a sweep take turns, since the memory books its calls to one at a time."""
        with self._turns:
            self._turns.wait_for(lambda: set(self._asking) <= {run_id})
            self._asking.append(run_id)
        try:
            yield
        finally:
            with self._turns:
                self._asking.pop()
                self._turns.notify_all()

    def _asked(self, run_id: str, ask: Callable[[LiveMemory], T]) -> T:
        def booked(live: LiveMemory) -> T:
            self._models.account = account_of(run_id, self._task.system)
            return ask(live)

        with self._turn_of(run_id), self._resources.search_slots[self._task.system]:
            reply = self._surviving(booked)
        self._deaths = 0
        if self._system.host:
            self._system.host.fatal_in_a_row.clear()
        return reply

    def _surviving(self, use: Callable[[LiveMemory], T]) -> T:
        """Call `use` on the memory. If its process dies among several calls, repeat this one alone."""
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
            live = self._live if self._live and self._searchable and not self._live.lost else None
            if live and self._loaded == self._wanted:
                return live
            self._require_tries_left()
            try:
                return self._filled(live or self._open())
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
        self._models = models
        if self._live:
            models.sleep(0)  # Raises once the run is cancelled.
            self._put_aside(self._live)
        kept, first_time = self._kept, not self._namespace
        if kept and not traits.remote and not workspace_of(resources.settings.home, kept.namespace).is_dir():
            kept = self._kept = None  # Its folder was deleted, or is on another machine of the cluster.
        self._loaded = 0 if not kept else kept.turns if self._history.is_staged else len(self._history)
        is_others = kept and kept.run_id != resources.assignment.run_id
        if self._loaded > self._wanted or (is_others and self._loaded < len(self._history)):
            kept = self._kept = None  # It holds later messages, or it would have to be added to.
            self._loaded = 0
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
            self._record(
                row | self._size | {"remote": traits.remote}, traits.remote or traits.runs_local_code
            )
        record = partial(_record, resources, self._owner, self._namespace)
        self._live = live = LiveMemory(self._system, self._namespace, models, resources.settings, record)
        live.open(kept.state if kept else None, acknowledged=task.case_id in resources.spec.acknowledge)
        if kept and kept.state.get(SUBMITTED):
            live.load(self._history.masked_between(0, self._loaded))
            self._record({"status": "ready"})  # With no write time, since only its end was seen.
        self._ingested = kept is not None
        self._write_s = None if kept else 0.0  # The time of its earlier part is not at hand.
        return live

    def _filled(self, live: LiveMemory) -> LiveMemory:
        """Load the turns that the memory still lacks, and return it ready to search."""
        task, traits, models = self._task, self._system.traits, self._models
        if not self._ingested or self._loaded < self._wanted:
            if self._ingested:  # Stored first, or a crash would let a resume add the same turns twice.
                self._record({"status": "ingesting"} | self._size, durable=True)
            self._ingested, self._searchable, self._kept = False, False, None
            models.phase, models.account = "ingest", account_of(self._owner, task.system)
            sessions = self._history.masked_between(self._loaded, self._wanted)
            seconds = live.load(sessions) if sessions or not len(self._history) else 0.0
            self._write_s = None if seconds is None or self._write_s is None else self._write_s + seconds
            self._loaded = self._wanted
            self._record({"status": "ready", "write_s": self._write_s})
            log.info("%s ingested %s: %d turns", task.system, task.case_id, self._loaded)
        if traits.reopenable:
            self._kept = KeptMemory(
                self._owner, self._namespace, dict(live.state), self._id_tag, self._loaded
            )
        self._ingested = self._searchable = True
        models.phase = "answer" if traits.answers_itself else "search"
        return live

    @property
    def _size(self) -> dict[str, int]:
        return {"turns": self._wanted, "history_tokens": self._history.tokens_in(self._wanted)}

    def _put_aside(self, lost: LiveMemory) -> None:
        """Close a memory whose process died. Unless it can be reopened, remove what it stored."""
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
