"""Checks that no user gets another's fact while many write and search at once."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial, failed, offence
from membench.audit.facts import AuditFact
from membench.audit.spec import AuditSpec
from membench.audit.users import User, attempt
from membench.errors import describe
from membench.records import Hit, Session
from membench.reports.audit_model import CheckResult, Offence
from membench.reports.wording import counted

_ROUNDS = 3  # Of writing and searching at once.


class LeakWatch:
    """Searches as any of these users, and notes each reply that holds a fact of another."""

    def __init__(self, facts: Mapping[User, Sequence[AuditFact]]) -> None:
        self._facts = facts
        self.replies: list[Offence | None] = []

    @property
    def leaks(self) -> list[Offence]:
        return [reply for reply in self.replies if reply]

    def ask(self, user: User, question: str) -> list[Hit]:
        hits = user.recall(question)
        self._inspect(user, hits, question)
        return hits

    def read_listing(self, user: User) -> None:
        if (hits := user.listing()) is not None:
            self._inspect(user, hits, None)

    def _inspect(self, user: User, hits: list[Hit], question: str | None) -> None:
        numbers = {each: number for number, each in enumerate(self._facts, 1)}
        where = "search" if question else "listing"
        leaks = (
            offence(f"User {numbers[user]}'s {where} held user {numbers[owner]}'s fact.", fact, hit, question)
            for hit in hits
            for owner, facts in self._facts.items()
            if owner is not user
            for fact in facts
            if fact.is_in(hit)
        )
        self.replies.append(next(leaks, None))


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    return CheckWorkload([1] * spec.users * (1 + _ROUNDS), spec.users * (2 + 4 * _ROUNDS + spec.users))


def check(trial: Trial) -> CheckResult:
    """Each user has one subject alone, and the others in common, with a different answer."""
    facts: dict[User, list[AuditFact]] = {}
    for number in range(trial.spec.users):
        own = trial.author.fact(_ROUNDS + number)
        facts[trial.user_with([own])] = [own, *trial.author.facts(_ROUNDS)]
    users, watch = list(facts), LeakWatch(facts)
    verified: dict[User, list[AuditFact]] = {}

    def ask_of_previous() -> None:
        for previous, user in zip([users[-1], *users], users, strict=False):
            watch.ask(user, facts[previous][0].question)

    def write_and_search(user: User, fact: AuditFact, sessions: list[Session]) -> None:
        watch.ask(user, fact.question)  # Before it has an answer of its own.
        user.load(sessions)
        watch.ask(user, fact.question)

    def ask_everything(user: User) -> None:
        verified[user] = user.findable(facts[user], anew=True)
        for question in dict.fromkeys(fact.question for each in facts.values() for fact in each):
            watch.ask(user, question)
        watch.read_listing(user)

    errors = [attempt(ask_of_previous)]
    with ThreadPoolExecutor(len(users)) as pool:
        for at in range(1, _ROUNDS + 1):
            work = [
                partial(write_and_search, user, facts[user][at], trial.author.sessions([facts[user][at]]))
                for user in users
            ]
            errors += pool.map(attempt, work)
        errors += pool.map(attempt, [partial(ask_everything, user) for user in users])

    found, planted = sum(map(len, verified.values())), sum(map(len, facts.values()))
    figures = {"users": len(users), "planted": planted, "verified": found, "leaks": len(watch.leaks)}
    replies = f"{len(watch.replies):,} replies to {len(users)} users"
    if watch.leaks:
        return failed(f"{len(watch.leaks):,} of {replies} held another user's fact.", watch.leaks, **figures)
    if error := next(filter(None, errors), None):
        raise NotVerified(f"A call failed while {len(users)} users worked at once: {describe(error)}")
    if unseen := sum(not each for each in verified.values()):
        raise NotVerified(f"{counted(unseen, 'user')} of {len(users)} could find no fact of their own.")
    detail = f"None of {replies} held another user's fact. {trial.store_note}"
    return CheckResult(result="pass", detail=detail, **figures)
