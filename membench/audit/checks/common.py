"""Holds what every check is given, and words its results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from membench.audit.facts import AuditFact, Author
from membench.audit.spec import AuditSpec
from membench.audit.users import AuditUsers, User
from membench.errors import MembenchError
from membench.reports.audit_model import CheckResult, Offence

_OFFENCES_KEPT = 10


class NotVerified(MembenchError):
    """The check could not have failed, so it shows nothing. The message says why."""


@dataclass(frozen=True)
class CheckWorkload:
    writes: list[int]  # The turns in each call to `load_sessions`.
    searches: int  # If nothing has to be waited for.


@dataclass(frozen=True)
class Trial:
    """One check of one system."""

    spec: AuditSpec
    users: AuditUsers
    author: Author = field(default_factory=Author)

    def user_with(self, lines: Sequence[AuditFact | str]) -> User:
        return self.users.new(self.author.sessions(lines))

    def user_who_can(self, hook: str) -> User:
        """Make an empty user, or raise NotVerified before any spending if the system lacks `hook`."""
        user = self.user_with([])
        if not user.memory.offers(hook):
            raise NotVerified(f"It has no {hook} method.")
        return user

    @property
    def store_note(self) -> str:
        """Say whether the users shared a store, which decides how much a passed check shows."""
        return {
            True: "The users shared one store.",
            False: "Each user had a separate store, so this says nothing about a shared one.",
            None: "The adapter does not say whether its users share a store.",
        }[self.users.system.traits.shares_store]


def require_found(found: Sequence[AuditFact]) -> None:
    if not found:
        raise NotVerified("It did not return the planted facts in the first place.")


def failed(detail: str, offences: Sequence[Offence], **figures: Any) -> CheckResult:
    """Build a failed result. Of many offences, it keeps one of each kind before a second of any."""
    firsts = list({each.what: each for each in reversed(offences)}.values())[::-1]
    kept = [*firsts, *(each for each in offences if each not in firsts)][:_OFFENCES_KEPT]
    return CheckResult(result="fail", detail=detail, offences=kept, offences_seen=len(offences), **figures)
