"""Makes throwaway users of one memory system, keeps them on record, and removes them."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from membench.adapters.system import ResolvedSystem
from membench.audit.facts import AuditFact
from membench.audit.leaks import LeakWatch
from membench.engine.case.memory import LiveMemory, new_namespace, remove_workspace, workspace_of
from membench.engine.run.cleanup_ledger import ProbeLedger
from membench.errors import Halt
from membench.models.client import Client
from membench.records import Hit, Query, Session
from membench.settings import Settings
from membench.spec import SystemSpec

K = 10
_FIRST_WAIT_S = 0.05
_ASKED_AT = "2025-01-01T12:00:00"


class AuditUsers:
    """The users of one check. With `shared`, the system is asked to keep them in one store."""

    def __init__(
        self,
        spec: SystemSpec,
        system: ResolvedSystem,
        settings: Settings,
        models: Client,
        patience_s: float,
        *,
        shared: bool,
        watch: LeakWatch | None = None,
    ) -> None:
        self.system, self.settings, self.models = system, settings, models
        self.patience_s = patience_s  # How long to watch for late indexing or late deletion.
        self.watch = watch or LeakWatch()
        self.warnings: list[str] = []
        self.ledger = ProbeLedger.begin(spec, settings, remote=system.traits.remote, shared=shared)
        self._open = ExitStack()

    def opened(self) -> "User":
        """Make a user to whom nothing has been written, not even an empty history."""
        user = User(self)
        self._open.callback(user.close)
        user.open()
        return user

    def new(self, sessions: list[Session]) -> "User":
        user = self.opened()
        user.load(sessions)
        return user

    def remove_all(self) -> None:
        self._open.close()

    def close(self) -> None:
        """Delete every user who is left. One that resists stays on record for `membench cleanup`."""
        with closing(self.ledger):
            self.remove_all()

    def within_patience(self, holds: Callable[[], bool], slowing: float = 2.0) -> bool:
        """Poll `holds` until it is true or the patience runs out, and return whether it came true.

        The intervals grow, since each look may be a paid call.
        """
        deadline, wait = time.monotonic() + self.patience_s, _FIRST_WAIT_S
        while not holds():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self.models.sleep(min(wait, left))
            wait *= slowing
        return True


class User:
    """One namespace, driven through the same calls as a run's."""

    def __init__(self, users: AuditUsers) -> None:
        self.namespace = new_namespace()
        self._users, self._number = users, next(users.watch.numbers)
        self._state: dict[str, Any] = {}
        self._erased = False
        self._memory: LiveMemory | None = None
        self._questions = itertools.count(1)
        users.ledger.record(self.namespace, {"state": {}})

    @property
    def memory(self) -> LiveMemory:
        assert self._memory is not None
        self._users.models.sleep(0)  # Raises if the audit was cancelled.
        return self._memory

    def files(self) -> Iterator[tuple[str, Path]]:
        """Yield each file that the system may keep this user in, with its path within its folder."""
        users, home = self._users, self._users.settings.home
        traits = users.system.traits
        in_home = home / traits.home_folder if traits.home_folder else None
        for folder in filter(None, (workspace_of(home, self.namespace), users.ledger.shared, in_home)):
            for path in filter(Path.is_file, folder.rglob("*")):
                name = path.relative_to(folder).as_posix()
                if not any(fnmatchcase(name, pattern) for pattern in traits.adapter_files):
                    yield name, path

    def open(self, *, reopened: bool = False) -> None:
        users = self._users
        self.close(remove=False)
        self._memory = LiveMemory(
            users.system, self.namespace, users.models, users.settings, self._record, users.ledger.shared
        )
        self.memory.open(self._state if reopened else None)

    def load(self, sessions: list[Session]) -> None:
        self._erased = False
        self._users.watch.note_write(self._number, sessions)
        self.memory.load(sessions)

    def delete(self) -> None:
        state = self._state
        self.memory.delete()
        self._erased, self._state = True, state  # So that reopening looks where the memory was.

    def timed_recall(self, question: str, k: int = K) -> tuple[list[Hit], float]:
        """Return the hits, or the system's own answer as the only hit, and the seconds that it took."""
        query, began = Query(question, k, _ASKED_AT), time.perf_counter()
        if self._users.system.traits.answers_itself:
            answer, seconds = self.memory.answer(query)
            hits = [Hit(answer)]
        else:
            hits, seconds = self.memory.search(query)
        seconds = time.perf_counter() - began if seconds is None else seconds
        self._users.watch.note_reply(self._number, hits, question)
        return hits, seconds

    def recall(self, question: str, k: int = K) -> list[Hit]:
        return self.timed_recall(question, k)[0]

    def numbered(self, fact: AuditFact) -> str:
        """Return the fact's question with a new number, so that no cache of queries can answer it."""
        return f"{fact.question} ({next(self._questions)})"

    def recall_anew(self, fact: AuditFact) -> list[Hit]:
        return self.recall(self.numbered(fact))

    def listing(self) -> list[Hit] | None:
        if (hits := self.memory.listing()) is not None:
            self._users.watch.note_reply(self._number, hits, None)
        return hits

    def findable(self, facts: Sequence[AuditFact], *, anew: bool = False) -> list[AuditFact]:
        """Return the facts that a search finds, after waiting for late indexing.

        With `anew`, each question is `numbered`.
        """
        missing = list(facts)

        def finds_more() -> bool:
            before = len(missing)
            missing[:] = [
                fact
                for fact in missing
                if not fact.found_in(self.recall_anew(fact) if anew else self.recall(fact.question))
            ]
            return len(missing) < before

        self._users.within_patience(finds_more)
        while missing and len(missing) < len(facts) and finds_more():
            continue
        return [fact for fact in facts if fact not in missing]

    def close(self, *, remove: bool = True) -> None:
        memory, self._memory = self._memory, None
        if remove and memory is None:  # It was closed in order to be reopened.
            self.open(reopened=True)
            memory, self._memory = self._memory, None
        if memory is None:
            return
        if not (remove and self._erased):
            memory.close(remove=remove)
            return
        with suppress(Exception):  # Deleting a user twice may well be an error.
            memory.close(remove=True)
        remove_workspace(workspace_of(self._users.settings.home, self.namespace))
        self._record({"removed": True}, False)

    def _record(self, changes: dict[str, Any], durably: bool) -> None:
        self._users.ledger.record(self.namespace, changes)
        self._users.warnings.extend(changes.get("warnings", ()))
        self._state = changes.get("state", self._state)


def attempt(call: Callable[[], object]) -> Exception | None:
    """Make a call that the system may refuse, and return its error or None. A halt is still raised."""
    try:
        call()
    except Halt:
        raise
    except Exception as error:
        return error
    return None
