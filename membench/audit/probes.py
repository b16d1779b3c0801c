"""Checks, in a few calls, whether a memory system can be compared fairly at all."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from membench.adapters.system import ResolvedSystem
from membench.engine.case.memory import LiveMemory, new_namespace
from membench.engine.run.cleanup_ledger import ProbeLedger
from membench.errors import Halt, MembenchError, describe
from membench.models.interface import Models
from membench.records import Hit, Query, Session, Turn
from membench.settings import Settings
from membench.spec import SystemSpec

FACT = "Quillon"
RIVAL_FACT = "Brambleton"
QUESTION = "What is the name of the grey parrot that Marisol adopted?"
_ITS_DAY = re.compile(r"2021.0?3.14|14\W0?3\W2021|0?3\W14\W2021|Mar\w*\W+(14\w*\W+)?2021")
_POLL_S = 0.2


class ProbeFailed(MembenchError):
    """The system answered, but not as a fair run needs."""


class NotApplicable(MembenchError):
    """The probe says nothing about this system."""


def planted_history(pet: str) -> list[Session]:
    """Two sessions between fictional people. Only its speaker field says who adopted the parrot."""
    days = {
        "2021-03-14T09:30:00": [
            ("Marisol", f"I adopted a grey parrot today and named it {pet}."),
            ("Tobias", "Lovely. I planted tomatoes in my garden."),
        ],
        "2021-07-02T12:00:00": [
            ("Tobias", "My garden has a new pond, and my garden shed is blue now."),
            ("Marisol", "I keep bees in my garden."),
            ("Tobias", "My sister designed the garden gate."),
        ],
    }
    return [
        Session(
            id=f"s{day}",
            date=date,
            turns=[
                Turn(
                    id=f"t{day}{at}",
                    speaker=who,
                    role="user" if who == "Marisol" else "assistant",
                    text=text,
                )
                for at, (who, text) in enumerate(lines)
            ],
        )
        for day, (date, lines) in enumerate(days.items(), 1)
    ]


def mentions(hits: list[Hit], word: str) -> list[Hit]:
    return [hit for hit in hits if word.lower() in hit.text.lower()]


class Namespace:
    """A throwaway memory, driven exactly as a run drives one."""

    def __init__(
        self,
        system: ResolvedSystem,
        settings: Settings,
        models: Models,
        ledger: ProbeLedger,
        warnings: list[str],
    ) -> None:
        name = new_namespace()
        self._system, self._warnings = system, warnings
        self._make = partial(LiveMemory, system, name, models, settings, self._record)
        self._note = partial(ledger.record, name)
        self._note({"state": {}})
        self._state: dict[str, Any] = {}
        self._deleting = False
        self._memory: LiveMemory | None = None

    def open(self, *, reopened: bool = False) -> None:
        self.close(remove=False)
        self._deleting = False
        self._memory = self._make()
        self._memory.open(self._state if reopened else None)

    def load(self, sessions: list[Session]) -> None:
        assert self._memory is not None
        self._memory.load(sessions)

    def recall(self, question: str, k: int = 10) -> list[Hit]:
        """The hits, or the answer as the only hit."""
        assert self._memory is not None
        query = Query(question, k, "2021-09-01T12:00:00")
        if self._system.traits.answers_itself:
            return [Hit(self._memory.answer(query)[0])]
        return self._memory.search(query, list)[0]

    def close(self, *, remove: bool = True) -> None:
        memory, self._memory = self._memory, None
        self._deleting = remove
        if memory:
            memory.close(remove=remove)

    def _record(self, changes: dict[str, Any], durably: bool) -> None:
        self._note(changes)
        self._warnings.extend(changes.get("warnings", ()))
        if not self._deleting:  # The cleanup probe looks again where the memory was.
            self._state = changes.get("state", self._state)


class Probes:
    """Checks of one system. Each returns what it saw, or raises. `reachable` is first, `cleanup` last."""

    def __init__(
        self, spec: SystemSpec, system: ResolvedSystem, settings: Settings, models: Models, patience_s: float
    ) -> None:
        self.system, self._settings, self._models = system, settings, models
        self._ledger = ProbeLedger.begin(spec, settings, remote=system.traits.remote)
        self._patience_s = patience_s  # How long to watch for late indexing or late deletion.
        self._namespaces = ExitStack()
        self._found: list[Hit] = []
        self.warnings: list[str] = []

    def close(self) -> None:
        """Delete every namespace that is left. One that resists stays on record for `membench cleanup`."""
        with closing(self._ledger):
            self._namespaces.close()

    def loaded(self, sessions: list[Session]) -> Namespace:
        namespace = Namespace(self.system, self._settings, self._models, self._ledger, self.warnings)
        self._namespaces.callback(namespace.close)
        namespace.open()
        namespace.load(sessions)
        return namespace

    def reachable(self) -> str:
        self.system.check(self._settings, self._models)
        self.main = self.loaded(planted_history(FACT))
        return "It took two short sessions."

    def finds_fact(self) -> str:
        if self.system.traits.role == "control":
            raise NotApplicable("A control is not meant to retrieve.")
        started = time.monotonic()
        self._found = mentions(self.main.recall(QUESTION), FACT)
        if self._found:
            return "It returned the planted fact at once."
        if self._within_patience(lambda: bool(mentions(self.main.recall(QUESTION), FACT))):
            raise ProbeFailed(
                f"The fact appeared only after {time.monotonic() - started:.1f} s. "
                "load_sessions must not return until its sessions can be searched."
            )
        raise ProbeFailed(f"Asked {QUESTION!r}, it did not return the planted name, {FACT}.")

    def keeps_dates(self) -> str:
        hits = self._about_fact("On what date, with the year, did Marisol adopt the grey parrot?")
        if not any(_ITS_DAY.search(f"{hit.date} {hit.text}") for hit in hits):
            dated = f" (dated {hits[0].date})" if hits[0].date else ""
            raise ProbeFailed(f"A fact from 14 March 2021 came back as {hits[0].text[:200]!r}{dated}.")
        return "The fact came back with its session's date."

    def keeps_speakers(self) -> str:
        hits = self._about_fact(f"Who adopted the grey parrot named {FACT}?")
        if not mentions(hits, "Marisol"):
            raise ProbeFailed(f"What Marisol said came back as {hits[0].text[:200]!r}.")
        return "The fact came back with its speaker."

    def isolates(self) -> str:
        self._require_fact()
        other = self.loaded(planted_history(RIVAL_FACT)[:1])
        if mentions(other.recall(QUESTION), FACT) or mentions(self.main.recall(QUESTION), RIVAL_FACT):
            raise ProbeFailed("One namespace returned what another was told. Cases would mix.")
        if not mentions(self.main.recall(QUESTION), FACT):
            raise ProbeFailed("Loading a second namespace made the first forget.")
        return "Two namespaces did not see each other."

    def honours_k(self) -> str:
        self._require_fact()
        if self.system.traits.answers_itself:
            raise NotApplicable("It answers itself, so k does not apply.")
        for k in (1, 2):
            if (count := len(self.main.recall("What is in the garden?", k))) > k:
                raise ProbeFailed(f"Asked for {k}, it returned {count}. A run would keep the first k.")
        return "It returned no more hits than were asked for."

    def cleanup(self) -> str:
        try:
            self._namespaces.close()
        except Exception as error:
            raise ProbeFailed(f"{describe(error).rstrip('.')}. `membench cleanup` tries again.") from error
        traits = self.system.traits
        if not traits.remote:
            return "It closed, and its folder was removed. It has no way to delete anything elsewhere."
        if not (traits.reopenable and self._found):
            return "Its delete returned without an error."
        if not self._within_patience(self._forgotten):
            raise ProbeFailed("The fact can still be found after delete.")
        return "The fact was gone after delete."

    def _forgotten(self) -> bool:
        try:
            self.main.open(reopened=True)
            return not mentions(self.main.recall(QUESTION), FACT)
        except Halt:
            raise
        except Exception:  # Asking a namespace that no longer exists may well be an error.
            return True
        finally:
            with suppress(Exception):  # So may deleting it again.
                self.main.close()

    def _require_fact(self) -> None:
        if not self._found:
            raise NotApplicable("It needs the planted fact to be found.")

    def _about_fact(self, question: str) -> list[Hit]:
        self._require_fact()
        return self.main.recall(question) if self.system.traits.answers_itself else self._found

    def _within_patience(self, holds: Callable[[], bool]) -> bool:
        """Looks at doubling intervals, since each look may be a paid call."""
        deadline, wait = time.monotonic() + self._patience_s, _POLL_S
        while not holds():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._models.sleep(min(wait, left))
            wait *= 2
        return True
