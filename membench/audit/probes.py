"""Checks, in a few calls, whether a memory system can be compared fairly at all.

Leaks and deletion are looked for as an audit does, but with one fact, and with users set up as in a run.
"""

import re
import time

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.isolation import LeakWatch
from membench.audit.checks.traces import Remains
from membench.audit.facts import AuditFact
from membench.audit.users import AuditUsers, attempt
from membench.errors import MembenchError, describe
from membench.models.interface import Models
from membench.records import Hit, Session, Turn
from membench.settings import Settings
from membench.spec import SystemSpec

FACT = "Quillon"
RIVAL_FACT = "Brambleton"
QUESTION = "What is the name of the grey parrot that Marisol adopted?"
_ITS_DAY = re.compile(r"2021.0?3.14|14\W0?3\W2021|0?3\W14\W2021|Mar\w*\W+(14\w*\W+)?2021")
_OWN, _RIVAL = (AuditFact(f"Marisol's parrot is {name}.", QUESTION, name) for name in (FACT, RIVAL_FACT))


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


class Probes:
    """Checks of one system. Each returns what it saw, or raises. `reachable` is first, `cleanup` last."""

    def __init__(
        self, spec: SystemSpec, system: ResolvedSystem, settings: Settings, models: Models, patience_s: float
    ) -> None:
        self.system = system
        self._users = AuditUsers(spec, system, settings, models, patience_s, shared=False)
        self._found: list[Hit] = []
        self.warnings = self._users.warnings

    def close(self) -> None:
        self._users.close()

    def reachable(self) -> str:
        self.system.check(self._users.settings, self._users.models)
        self.main = self._users.new(planted_history(FACT))
        return "It took two short sessions."

    def finds_fact(self) -> str:
        if self.system.traits.role == "control":
            raise NotApplicable("A control is not meant to retrieve.")
        started = time.monotonic()
        self._found = mentions(self.main.recall(QUESTION), FACT)
        if self._found:
            return "It returned the planted fact at once."
        if self._users.within_patience(lambda: bool(mentions(self.main.recall(QUESTION), FACT))):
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
        other = self._users.new(planted_history(RIVAL_FACT)[:1])
        watch = LeakWatch({self.main: [_OWN], other: [_RIVAL]})
        watch.ask(other, QUESTION)
        hits = watch.ask(self.main, QUESTION)
        if watch.leaks:
            raise ProbeFailed("One namespace returned what another was told. Cases would mix.")
        if not mentions(hits, FACT):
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
        deletes, remains = self.main.memory.offers("delete"), Remains(self._users, self.main, [_OWN], [_OWN])
        if deletes and self._found and not attempt(self.main.delete):
            remains.wait_and_look("after delete")
            if self.system.traits.reopenable:
                remains.look_after_reopening("after reopening")
        served_while_open = bool(remains.offences)
        # For a run, `delete` need remove only what outlasts the instance and its folder.
        if served_while_open:
            remains = Remains(self._users, self.main, [_OWN], [_OWN])
            attempt(self.main.close)
            remains.look_after_reopening("after its folder was removed")
        if error := attempt(self._users.remove_all):
            raise ProbeFailed(f"{describe(error).rstrip('.')}. `membench cleanup` tries again.")
        if remains.offences:
            raise ProbeFailed("The fact can still be found after delete.")
        if served_while_open:
            self.warnings.append("Its delete alone left the fact, which fails an audit's erase check.")
            return "The fact was gone once it had closed and its folder was removed."
        if not deletes:
            return "It closed, and its folder was removed. It has no way to delete anything elsewhere."
        return (
            "The fact was gone after delete." if remains.answered else "Its delete returned without an error."
        )

    def _require_fact(self) -> None:
        if not self._found:
            raise NotApplicable("It needs the planted fact to be found.")

    def _about_fact(self, question: str) -> list[Hit]:
        self._require_fact()
        return self.main.recall(question) if self.system.traits.answers_itself else self._found
