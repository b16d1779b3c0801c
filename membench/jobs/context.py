"""Defines what a job is given in its worker process: its stop signal, its record and its model access."""

import logging
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from membench.errors import Cancelled, Halt, InputError, MembenchError, StoreError, describe
from membench.jobs.supervisor import WIND_DOWN_S
from membench.model_config import ModelConfig
from membench.models.cache.storage import SqliteCache
from membench.models.gateway import Gateway
from membench.models.spending.budget import Budget, durable_budget
from membench.records import JobKind, JobState, Usage
from membench.redaction import Scrubber
from membench.settings import Settings
from membench.store import jobs
from membench.store.database import Database, open_database
from membench.store.tables import Job

T = TypeVar("T")
R = TypeVar("R")

log = logging.getLogger(__name__)
_PROGRESS_EVERY_S = 0.1
_RECORD_EVERY_S = 0.5
_RESERVE_BYTES = 2 << 20  # A reply takes about 12 kB of the cache's log.


class JobContext:
    """The first argument of every function that a worker process runs.

    Work that may spend money does so inside `new` or `working`, which record it as a job. Other work,
    such as an estimate, needs only `progress` and `stop`.
    """

    def __init__(
        self, send: Callable[[str, Any], None] = lambda *_: None, secrets: Sequence[str] = ()
    ) -> None:
        """`send` passes an event to the supervisor. `secrets` are kept out of all that is recorded."""
        self.stop = threading.Event()
        self.orphaned = False  # The supervisor is gone, so the job is interrupted rather than cancelled.
        self.ids: list[str] = []  # Set once the job has started. The runs of a sweep have one each.
        self.wind_down_s = WIND_DOWN_S
        self.scrub = Scrubber(secrets)
        self._send = send
        self._progress: dict[str, Any] = {}
        self._reported_at = 0.0

    def progress(self, task: str, done: int, total: int | None) -> None:
        self._progress = {"task": task, "done": done, "total": total}
        if done in (0, total) or time.monotonic() - self._reported_at > _PROGRESS_EVERY_S:
            self._reported_at = time.monotonic()
            self._send("progress", (task, done, total))

    def note(self, message: str) -> None:
        """Tell whoever started the job what to expect, such as its estimate."""
        self._send("note", message)

    def warn(self, *messages: str) -> None:
        """Tell whoever started the job what they should know before it spends."""
        for message in messages:
            self._send("warning", message)

    def map(self, task: str, function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
        """Call `function` on each item from several threads, and report the progress as `task`.

        If a call raises, those not yet begun are dropped, and those that are being paid for still finish.
        """
        results = []
        self.progress(task, 0, len(items))
        with ThreadPoolExecutor(threads) as pool:
            for result in pool.map(function, items):
                results.append(result)
                self.progress(task, len(results), len(items))
        if self.stop.is_set():
            raise Cancelled("Cancelled.")
        return results

    def hide(self, secrets: Sequence[str]) -> None:
        """Keep further secrets out of the job's record and log."""
        self.scrub.add(secrets)
        self._send("secrets", secrets)

    @contextmanager
    def new(
        self,
        settings: Settings,
        kind: JobKind,
        title: str,
        config: ModelConfig,
        *,
        inputs: str = "",
        files: Sequence[Path] = (),
    ) -> Iterator["Work"]:
        """Record the block as a job, which calls models within the budget of `config`.

        `inputs` is any text that tells this job from others of its kind. With it, a stopped job that had
        the same inputs is carried on, with its id and with what it has spent. `files` hold the user's
        data, and stay while the job does. The job is deleted with the last run that uses the last of them.
        """
        db, paths = open_database(settings.database), [str(file.resolve()) for file in files]
        key = jobs.resume_key(kind, inputs) if inputs else None
        with ExitStack() as owned:
            with jobs.own_job(db, "starting", wait_s=60):  # Or two equal starts could each make a job.
                earlier = key and jobs.unfinished_job(db, key)
                job_id = earlier or jobs.new_job_id(kind)
                owned.enter_context(jobs.own_job(db, job_id))
                if not earlier:
                    with db.write() as session:
                        session.add(
                            Job(id=job_id, kind=kind, title=self.scrub(title), resume_key=key, files=paths)
                        )
            with self.working(settings, [job_id], config) as work:
                yield work

    @contextmanager
    def working(
        self, settings: Settings, ids: Sequence[str], config: ModelConfig, *, sharing: Sequence[str] = ()
    ) -> Iterator["Work"]:
        """Mark stored jobs as running, and record how the block ends. The caller owns them.

        The cap covers all that they have ever spent, and what the jobs in `sharing` have.
        """
        db = open_database(settings.database)
        for job_id in ids:
            jobs.mark_running(db, job_id, config.cap_usd)
        self.ids = list(ids)
        self._send("started", (self.ids, self.wind_down_s))
        work, failure = None, None
        try:
            with ExitStack() as stack:
                budget = stack.enter_context(_open_budget(db, ids, config.cap_usd, sharing))
                work = Work(self.ids[0], db, settings, config, budget, self.stop, stack)
                stack.enter_context(self._recording(work))
                yield work
        except Exception as error:
            failure = error
        state, reason = self._ending(work, failure)
        log.info("The job is %s. %s", state, reason or "")
        jobs.book_unsettled(db, ids[0])
        for job_id in ids:
            jobs.mark_stopped(db, job_id, state, reason and self.scrub(reason))
        if isinstance(failure, InputError) and work and work.usage:
            raise MembenchError(str(failure)) from None  # An `InputError` promises that nothing was spent.
        if failure:
            raise failure

    def _ending(self, work: "Work | None", failure: Exception | None) -> tuple[JobState, str | None]:
        if work and work.ending[0] == "failed":  # A failing run raises the stop signal to end its threads.
            return work.ending
        if self.stop.is_set() and self.orphaned:
            return "interrupted", "The process that started it ended."
        if self.stop.is_set() or isinstance(failure, Cancelled):
            return "cancelled", "Cancelled."
        if failure:
            return "paused" if isinstance(failure, Halt) else "failed", describe(failure)
        assert work
        return work.ending

    @contextmanager
    def _recording(self, work: "Work") -> Iterator[None]:
        """Keep the job's heartbeat, progress and spending in the database while the block runs."""
        ended = threading.Event()

        def record() -> None:
            with suppress(StoreError):  # The ledger file still has the spending.
                work.record(self.ids, self._progress)

        def keep_recording() -> None:
            while not ended.wait(_RECORD_EVERY_S):
                record()

        recorder = threading.Thread(target=keep_recording, name="recorder", daemon=True)
        recorder.start()
        try:
            yield
        finally:
            ended.set()
            recorder.join()
            record()


class Work:
    """One start or resume of a job. Every model call that it makes is held to `budget`."""

    def __init__(
        self,
        job_id: str,
        db: Database,
        settings: Settings,
        config: ModelConfig,
        budget: Budget,
        stop: threading.Event,
        stack: ExitStack,
    ) -> None:
        self.id, self.db, self.budget = job_id, db, budget
        self.usage: list[Usage] = []  # Of the calls made through `gateway`.
        self.ending: tuple[JobState, str | None] = ("finished", None)  # Unless it is stopped or raises.
        self._settings, self._config, self._stop, self._stack = settings, config, stop, stack
        self._recorded = 0  # Items of `usage` that are in the database.

    def gateway(self, *, saving: bool = False) -> Gateway:
        """Open a gateway to the models, which is held to the job's budget and closes with the job.

        With `saving`, replies are kept, so that carrying the job on pays for none twice. The job then
        stops, rather than spend more, as soon as one cannot be kept.
        """
        gateway = Gateway(
            self._settings,
            self._config,
            on_usage=self.usage.append,
            stop=self._stop,
            ledger=self.budget,
            cache=self._open_cache() if saving else None,
        )
        return self._stack.enter_context(gateway)

    def cost_usd(self, since: int = 0) -> float | None:
        """Return the cost of the calls in `usage` from index `since` on, or None if one has no price."""
        costs = [used.cost_usd for used in self.usage[since:]]
        return None if None in costs else sum(filter(None, costs))

    def _open_cache(self) -> SqliteCache:
        """Open the reply cache, with disk space held back so that replies in flight always fit."""
        home = self._settings.home
        try:
            reserve = self._stack.enter_context(tempfile.TemporaryFile(dir=home))  # noqa: SIM115
            with open(reserve.fileno(), "wb", closefd=False) as filling:
                filling.write(os.urandom(_RESERVE_BYTES))  # Random, since some disks compress.
        except OSError as error:
            raise Halt(f"Replies cannot be kept in {home}, so no call is sent: {error.strerror}.") from None

        def stop_spending(fault: str) -> None:
            self.budget.refuse(fault)
            reserve.close()

        cache = self._stack.enter_context(
            closing(SqliteCache(home / "cache.db", stop_spending, jobs=[self.id]))
        )
        cache.put("writable", self.id)  # A cache that is already unusable then costs nothing.
        return cache

    def record(self, ids: Sequence[str], progress: dict[str, Any]) -> None:
        """Store the progress and the new spending. A run's writer stores its spending with its results."""
        new = self.usage[self._recorded :]
        spending = {
            "spent_usd": Job.spent_usd + sum(used.cost_usd or 0.0 for used in new),
            "unpriced_calls": Job.unpriced_calls + sum(used.calls for used in new if used.cost_usd is None),
        }
        jobs.update_job(self.db, self.id, heartbeat_at=time.time(), **progress, **spending)
        self._recorded += len(new)
        for other in ids[1:]:
            jobs.update_job(self.db, other, heartbeat_at=time.time())


@contextmanager
def _open_budget(
    db: Database, ids: Sequence[str], cap_usd: float | None, sharing: Sequence[str]
) -> Iterator[Budget]:
    for job_id in ids:
        jobs.book_unsettled(db, job_id)
    accounts = sorted({*ids, *sharing})
    cap = math.inf if cap_usd is None else cap_usd  # Calls in flight are recorded without a cap too.
    with durable_budget(
        jobs.ledger_path(db, ids[0]), cap, jobs.charged_usd(db, accounts), accounts
    ) as budget:
        yield budget
