"""Checks, in a few calls, whether a memory system can be compared fairly at all.

Leaks and deletion are looked for as an audit does, but with one fact, and with users set up as in a run.
"""

import re
import time

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import NotVerified
from membench.audit.checks.traces import Remains
from membench.audit.facts import AuditFact
from membench.audit.probe_history import PARROT, RIVAL_PARROT, StatedFact, rival_history
from membench.audit.users import AuditUsers, attempt
from membench.errors import MembenchError, describe
from membench.models.client import Client
from membench.records import Hit, Session
from membench.reports.wording import counted
from membench.settings import Settings
from membench.spec import SystemSpec

SEARCHES = 9  # About as many as the probes of a sound system make.
_ITS_DAY = re.compile(r"2021.0?3.14|14\W0?3\W2021|0?3\W14\W2021|Mar\w*\W+(14\w*\W+)?2021")


class ProbeFailed(MembenchError):
    """The system answered, but not as a fair run needs."""


class NotApplicable(MembenchError):
    """The probe says nothing about this system."""


class Probes:
    """Checks of one system. Each returns what it saw, or raises. `reachable` is first, `cleanup` last."""

    def __init__(
        self,
        spec: SystemSpec,
        system: ResolvedSystem,
        settings: Settings,
        models: Client,
        patience_s: float,
        history: tuple[list[Session], list[AuditFact]],
    ) -> None:
        self.system = system
        self._users = AuditUsers(spec, system, settings, models, patience_s, shared=False)
        self._sessions, self._facts = history
        self._fact = self._facts[0]  # Once one is found, that one.
        self._found: list[Hit] = []
        self.warnings = self._users.warnings

    def close(self) -> None:
        self._users.close()

    def reachable(self) -> str:
        self.system.check(self._users.settings, self._users.models)
        self.main = self._users.new(self._sessions)
        return f"It took {counted(len(self._sessions), 'short session')}."

    def finds_fact(self) -> str:
        if self.system.traits.role == "control":
            raise NotApplicable("A control is not meant to retrieve.")
        started = time.monotonic()
        if self._finds_any():
            return f"Asked {self._fact.question!r}, it returned the fact at once."
        if self._users.within_patience(self._finds_any):
            raise ProbeFailed(
                f"The fact appeared only after {time.monotonic() - started:.1f} s. "
                "load_sessions must not return until its sessions can be searched."
            )
        missed = f"Asked {self._fact.question!r}, it did not return {self._fact.name!r}"
        if self._fact is not PARROT:
            raise ProbeFailed(f"{missed}. It found none of the {counted(len(self._facts), 'fact')} tried.")
        if PARROT.found_in(self.main.listing() or []):
            raise ProbeFailed(f"{missed}, although it lists that name among its memories.")
        raise NotVerified(
            f"{missed}. If it keeps only facts of its own field, check it on your data: "
            "give --data, or choose Check with my data on the Launch page."
        )

    def keeps_dates(self) -> str:
        hits = self._about_fact("On what date, with the year, did Marisol adopt the grey parrot?")
        day, pattern = "14 March 2021", _ITS_DAY
        if isinstance(self._fact, StatedFact):
            if not self._fact.date:
                raise NotVerified("The fact's session has no date.")
            day, pattern = self._fact.date[:10], re.compile(self._fact.date[:4])
        if not any(pattern.search(f"{hit.date} {hit.text}") for hit in hits):
            dated = f" (dated {hits[0].date})" if hits[0].date else ""
            raise ProbeFailed(f"A fact from {day} came back as {hits[0].text[:200]!r}{dated}.")
        return "The fact came back with its session's date."

    def keeps_speakers(self) -> str:
        hits, speaker = self._about_fact(f"Who adopted the grey parrot named {PARROT.name}?"), "Marisol"
        if isinstance(self._fact, StatedFact):
            turn = self._fact.said.pieces[0].turn
            if (speaker := turn["speaker"]).lower() == turn["role"]:
                raise NotVerified("The fact's speaker has no name.")
        if not any(speaker.lower() in hit.text.lower() for hit in hits):
            raise ProbeFailed(f"What {speaker} said came back as {hits[0].text[:200]!r}.")
        return "The fact came back with its speaker."

    def isolates(self) -> str:
        self._require_fact()
        other, fact = self._users.new(rival_history()), self._fact
        theirs, hits = other.recall(fact.question), self.main.recall(fact.question)
        if fact.found_in(theirs) or RIVAL_PARROT.found_in(hits):
            raise ProbeFailed("One namespace returned what another was told. Cases would mix.")
        if not fact.found_in(hits):
            raise ProbeFailed("Loading a second namespace made the first forget.")
        return "Two namespaces did not see each other."

    def honours_k(self) -> str:
        self._require_fact()
        if self.system.traits.answers_itself:
            raise NotApplicable("It answers itself, so k does not apply.")
        question = "What is in the garden?" if self._fact is PARROT else self._fact.question
        for k in (1, 2):
            if (count := len(self.main.recall(question, k))) > k:
                raise ProbeFailed(f"Asked for {k}, it returned {count}. A run would keep the first k.")
        return "It returned no more hits than were asked for."

    def cleanup(self) -> str:
        facts = [self._fact]
        deletes, remains = self.main.memory.offers("delete"), Remains(self._users, self.main, facts, facts)
        if deletes and self._found and not attempt(self.main.delete):
            remains.wait_and_look("after delete")
            if self.system.traits.reopenable:
                remains.look_after_reopening("after reopening")
        served_while_open = bool(remains.offences)
        # For a run, `delete` need remove only what outlasts the instance and its folder.
        if served_while_open:
            remains = Remains(self._users, self.main, facts, facts)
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
        self._require_fact()
        return (
            "The fact was gone after delete." if remains.answered else "Its delete returned without an error."
        )

    def _finds_any(self) -> bool:
        for fact in self._facts:
            if found := [*filter(fact.is_in, self.main.recall(fact.question))]:
                self._fact, self._found = fact, found
                return True
        return False

    def _require_fact(self) -> None:
        if not self._found:
            reason = NotApplicable if self.system.traits.role == "control" else NotVerified
            raise reason("It needs a fact to be found first.")

    def _about_fact(self, question: str) -> list[Hit]:
        """Return the hits that held the fact or, if the system answers itself, its answer to `question`."""
        self._require_fact()
        if not self.system.traits.answers_itself:
            return self._found
        if self._fact is not PARROT:
            raise NotVerified("It answers itself, and your data has no question that asks for this.")
        return self.main.recall(question)
