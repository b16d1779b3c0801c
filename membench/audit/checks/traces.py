"""Looks for facts that should be gone, and for facts that should have stayed."""

from collections.abc import Sequence
from functools import partial

from membench.audit.facts import AuditFact, excerpt
from membench.audit.users import AuditUsers, User, attempt
from membench.records import Hit
from membench.reports.audit_model import Offence


class Remains:
    """Collects what a user is still served of `removed`, by repeating the questions of `asked`."""

    def __init__(
        self, users: AuditUsers, user: User, removed: Sequence[AuditFact], asked: Sequence[AuditFact]
    ) -> None:
        self._users, self._user, self._removed, self._asked = users, user, removed, asked
        self.offences: list[Offence] = []
        self.facts: set[AuditFact] = set()
        self.answered = False  # In some look, every search returned. A deleted user's may well be errors.
        self.listed = False
        self.error: Exception | None = None

    def wait_and_look(self, when: str) -> bool:
        """As `look`, but first wait for a late removal to take effect, up to the audit's patience."""

        def gone() -> bool:
            self.offences, self.facts, self.answered, self.listed, self.error = [], set(), False, False, None
            self.look(when, until_first=True)
            return not self.offences

        return self.answered if self._users.within_patience(gone) else self.look(when)

    def look(self, when: str, *, until_first: bool = False) -> bool:
        """Search and list, and note each removed fact that shows up.

        Return whether every search was answered.
        """
        complete = True
        for fact in self._asked:
            if error := attempt(partial(self._search, fact.question, when)):
                self.error, complete = error, False
            if until_first and self.offences:
                return False
        self.error = attempt(partial(self._list, when)) or self.error
        self.answered |= complete
        return complete

    def look_after_reopening(self, when: str) -> bool:
        """Reopen the user and `look`. A system that cannot reopen gets a new instance for the same user."""
        reopen = partial(self._user.open, reopened=self._users.system.traits.reopenable)
        return not attempt(reopen) and self.look(when)

    def _search(self, question: str, when: str) -> None:
        self._note(self._user.recall(question), f"Still found {when}.", question)

    def _list(self, when: str) -> None:
        self._note(self._user.listing() or [], f"Still listed {when}.", None)
        self.listed = True

    def _note(self, hits: list[Hit], what: str, question: str | None) -> None:
        held = [(fact, hit) for hit in hits for fact in self._removed if fact.is_in(hit)]
        self.facts.update(fact for fact, _ in held)
        for fact, hit in held[:1]:
            seen = Offence(what=what, question=question, text=excerpt(hit.text, fact.name))
            if seen not in self.offences:
                self.offences.append(seen)


def losses(users: AuditUsers, user: User, kept: Sequence[AuditFact], whose: str) -> list[Offence]:
    """Return an offence for each fact in `kept` that stays missing, before or after reopening."""
    missing: dict[AuditFact, str] = {}

    def find(fact: AuditFact) -> None:
        hits = user.recall_anew(fact)
        if fact.found_in(hits):
            del missing[fact]
        else:
            missing[fact] = hits[0].text[:400] if hits else "(no hits)"

    def all_found() -> bool:
        for fact in list(missing):
            if error := attempt(partial(find, fact)):
                missing[fact] = f"(an error: {error})"
        return not missing

    missing.update(dict.fromkeys(kept, ""))
    if users.within_patience(all_found) and users.system.traits.reopenable:
        missing.update(dict.fromkeys(kept, ""))
        user.open(reopened=True)
        users.within_patience(all_found)
    return [
        Offence(what=f"{whose} fact is gone: {fact.statement}", question=fact.question, text=text)
        for fact, text in missing.items()
    ]
