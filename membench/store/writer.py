"""Commits queued changes to the database from a single thread."""

import json
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from sqlite3 import Cursor
from typing import Any, cast

from sqlmodel import Session

from membench.errors import StoreError, describe
from membench.records import ProcessUsage
from membench.store import listings
from membench.store.changes import (
    Change,
    ConversationChange,
    ExcerptChange,
    ListingChange,
    MemoryChange,
    ProcessChange,
    ResultChange,
    ServedChange,
    UsageChange,
    VerdictChange,
    WarningsChange,
)
from membench.store.database import Database
from membench.store.journal import Journal, Replayable, discard, left_behind
from membench.store.tables import Memory, Run

_GATHER_S = 0.1  # A commit that nobody awaits waits this long for company: each one syncs the disk.
_BACKLOG = 2000  # Producers wait beyond this, which bounds memory.
_RESULT_KEY = "run_id = ? AND system = ? AND repeat = ? AND question_id = ?"

_SAVE_VERDICT = """
INSERT INTO verdict (run_id, system, repeat, question_id, pass_number,
                     verdict, split, scores, error, cost_usd, items, votes)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (run_id, pass_number, system, repeat, question_id) DO UPDATE SET
    verdict = excluded.verdict, split = excluded.split, scores = excluded.scores, error = excluded.error,
    cost_usd = excluded.cost_usd, items = excluded.items, votes = excluded.votes
WHERE verdict.verdict = 'unjudged'
"""
_ADD_USAGE = """
INSERT INTO usage (run_id, system, phase, model, calls, cached_calls, unpriced_calls, estimated_calls,
                   input_tokens, output_tokens, cost_usd, discounted_tokens, saved_usd, list_tokens)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (run_id, system, phase, model) DO UPDATE SET
    calls = calls + excluded.calls, cached_calls = cached_calls + excluded.cached_calls,
    unpriced_calls = unpriced_calls + excluded.unpriced_calls,
    estimated_calls = estimated_calls + excluded.estimated_calls,
    input_tokens = input_tokens + excluded.input_tokens,
    output_tokens = output_tokens + excluded.output_tokens, cost_usd = cost_usd + excluded.cost_usd,
    discounted_tokens = discounted_tokens + excluded.discounted_tokens,
    saved_usd = saved_usd + excluded.saved_usd, list_tokens = list_tokens + excluded.list_tokens
"""
_ADD_SPENDING = "UPDATE job SET spent_usd = spent_usd + ?, unpriced_calls = unpriced_calls + ? WHERE id = ?"


class Writer:
    """Stores the changes of the runs that this process owns, in order."""

    def __init__(self, db: Database, run_ids: Iterable[str]) -> None:
        self.failure: StoreError | None = None
        self._db = db
        self._run_ids = list(run_ids)
        self._queue: queue.SimpleQueue[Change | threading.Event] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._awaited = threading.Event()
        self._arriving = threading.Lock()  # Keeps the journal and the queue in step.
        self._commit(_journalled(db, self._run_ids))
        self._discard_journals()
        self._journal = Journal(db.home, self._run_ids[0])
        self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
        self._thread.start()

    def put(self, change: Change) -> None:
        self._enqueue(change)

    def flush(self) -> None:
        """Return once everything put so far is on disk."""
        committed = threading.Event()
        self._enqueue(committed)
        self._awaited.set()
        while not committed.wait(0.1):
            self._check()

    def close(self) -> None:
        """Commit what is queued, and refuse anything later."""
        try:
            self.flush()
        finally:
            self._closed.set()
            self._queue.put(threading.Event())
            self._thread.join()
            with self._arriving:
                self._journal.close()
            if self.failure is None:
                self._discard_journals()

    def _discard_journals(self) -> None:
        for run_id in self._run_ids:
            discard(self._db.home, run_id)

    def _check(self) -> None:
        if self.failure is not None:
            raise self.failure
        if self._closed.is_set():
            raise StoreError("The run has stopped, and takes no more results.")

    def _enqueue(self, item: Change | threading.Event) -> None:
        while self._queue.qsize() > _BACKLOG:
            self._check()
            time.sleep(_GATHER_S)
        if not isinstance(item, Replayable):  # It need not wait for another thread's write to the journal.
            self._check()
            self._queue.put(item)
            return
        with self._arriving:
            self._check()
            self._journal.append(item)
            self._queue.put(item)

    def _work(self) -> None:
        try:
            while not self._closed.is_set():
                batch = self._gather()
                self._commit([item for item in batch if not isinstance(item, threading.Event)])
                for item in batch:
                    if isinstance(item, threading.Event):
                        item.set()
        except Exception as error:
            self.failure = error if isinstance(error, StoreError) else StoreError(describe(error))

    def _gather(self) -> list[Change | threading.Event]:
        batch = [self._queue.get()]
        if not isinstance(batch[0], threading.Event):
            self._awaited.wait(_GATHER_S)
        self._awaited.clear()
        with self._arriving:
            self._journal.turn()
            return batch + [self._queue.get_nowait() for _ in range(self._queue.qsize())]

    def _commit(self, changes: Sequence[Change]) -> None:
        if not changes:
            return
        now = time.time()
        with self._db.write() as session, _plain_cursor(session) as cursor:
            for change in changes:
                _apply(session, cursor, change, now)
            cursor.executemany(
                "UPDATE run SET revision = revision + 1 WHERE id = ?", [(each,) for each in self._run_ids]
            )


def apply_journal(db: Database, session: Session, run_id: str) -> None:
    """Store what a dead process left of this run. The journal stays, since it may hold a sweep's others."""
    with _plain_cursor(session) as cursor:
        for change in _journalled(db, [run_id]):
            _apply(session, cursor, change, time.time())


def _journalled(db: Database, run_ids: Sequence[str]) -> list[Change]:
    left = (change for run_id in run_ids for change in left_behind(db.home, run_id))
    return [change for change in left if change.key.run_id in run_ids]


def _plain_cursor(session: Session) -> closing[Cursor]:
    """Return a cursor for plain SQL, which takes far less CPU than the ORM for frequent changes."""
    return closing(cast(Cursor, session.connection().connection.cursor()))


def _apply(session: Session, cursor: Cursor, change: Change, now: float) -> None:
    match change:
        case ResultChange(key, columns, blobs):
            cursor.executemany(
                "INSERT OR IGNORE INTO blob (run_id, key, data) VALUES (?, ?, ?)",
                [(key.run_id, name, data) for name, data in blobs.items()],
            )
            assignments = "".join(f"{name} = ?, " for name in columns)
            # A finished result is final, so a replayed task cannot change an answer that was judged.
            cursor.execute(
                f"UPDATE result SET {assignments}updated_at = ? WHERE {_RESULT_KEY} AND status != 'done'",
                (*map(_bind, columns.values()), now, *key),
            )
        case VerdictChange():
            _save_verdict(cursor, change)
        case ExcerptChange(run_id, question_id, excerpt):
            cursor.execute(
                "UPDATE question SET excerpt = ? WHERE run_id = ? AND id = ?",
                (_bind(excerpt), run_id, question_id),
            )
        case ConversationChange() | ListingChange():
            listings.save(cursor, change)
        case UsageChange(run_id, usage):
            unpriced = usage.calls if usage.cost_usd is None else 0
            calls = (usage.calls, usage.cached_calls, unpriced, usage.calls * usage.estimated)
            amounts = (usage.input_tokens, usage.output_tokens, usage.cost_usd or 0.0)
            savings = (usage.discounted_tokens, usage.saved_usd, usage.list_tokens)
            account = (run_id, usage.system, usage.phase, usage.model)
            cursor.execute(_ADD_USAGE, (*account, *calls, *amounts, *savings))
            cursor.execute(_ADD_SPENDING, (usage.cost_usd or 0.0, unpriced, run_id))
        case ProcessChange(run_id, system, used):
            run = session.get_one(Run, run_id)
            known = run.plan_json.get("processes", {})
            total = asdict(ProcessUsage(**known.get(system, {})) + used)
            run.plan_json = run.plan_json | {"processes": known | {system: total}}
        case ServedChange(run_id, model):
            run = session.get_one(Run, run_id)
            if asdict(model) not in (served := run.plan_json.get("served_models", [])):
                run.plan_json = run.plan_json | {"served_models": [*served, asdict(model)]}
        case WarningsChange(run_id, warnings):
            run = session.get_one(Run, run_id)
            merged = list(dict.fromkeys([*run.plan_json["warnings"], *warnings]))
            run.plan_json = run.plan_json | {"warnings": merged}
        case MemoryChange(run_id, namespace, columns):
            memory = session.get(Memory, namespace) or Memory(namespace=namespace, run_id=run_id, **columns)
            session.add(memory.sqlmodel_update(columns))


def _save_verdict(cursor: Cursor, change: VerdictChange) -> None:
    judgment, grade = change.judgment, change.judgment.grade
    row = (*change.key, change.pass_number)
    earlier = cursor.execute(
        f"SELECT votes FROM verdict WHERE {_RESULT_KEY} AND pass_number = ?", row
    ).fetchone()
    # Replies that could not be read stay on the record when a resume asks again.
    unread = [vote for vote in json.loads(earlier[0]) if vote["value"] is None] if earlier else []
    values = (
        judgment.verdict,
        judgment.split,
        grade.scores if grade else {},
        judgment.error,
        judgment.cost_usd,
        grade.items if grade else [],
        unread + judgment.votes,
    )
    cursor.execute(_SAVE_VERDICT, (*row, *map(_bind, values)))


def _bind(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="replace").decode()  # SQLite refuses half a surrogate pair.
    return value
