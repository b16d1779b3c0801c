"""Checks that no user gets another's fact while many write and search at once, or when new or deleted."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial, failed
from membench.audit.checks.traces import Remains
from membench.audit.facts import AuditFact
from membench.audit.leaks import LeakWatch
from membench.audit.spec import AuditSpec
from membench.audit.users import User, attempt
from membench.errors import describe
from membench.records import Session
from membench.reports.audit_model import CheckResult
from membench.reports.wording import counted, listed

_ROUNDS = 3  # Of writing and searching at once.


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    at_once, without_rows = spec.users * (2 + 4 * _ROUNDS + spec.users), 3 * (1 + _ROUNDS)
    return CheckWorkload([1] * spec.users * (1 + _ROUNDS), at_once + without_rows)


def leaked(watch: LeakWatch, whose: str, **figures: int) -> CheckResult:
    leaks = watch.leaks
    detail = f"{len(leaks):,} of {len(watch.replies):,} replies {whose} held another user's fact."
    return failed(detail, leaks, leaks=len(leaks), **figures)


def check(trial: Trial) -> CheckResult:
    """Have many users write and search at once, and watch every reply for another user's fact.

    Each user has one subject alone, and shares the other subjects but with different answers.
    """
    facts: dict[User, list[AuditFact]] = {}
    for number in range(trial.spec.users):
        own = trial.author.fact(_ROUNDS + number)
        facts[trial.user_with([own])] = [own, *trial.author.facts(_ROUNDS)]
    users, watch = list(facts), trial.users.watch
    verified: dict[User, list[AuditFact]] = {}

    def ask_of_previous() -> None:
        for previous, user in zip([users[-1], *users], users, strict=False):
            user.recall(facts[previous][0].question)

    def write_and_search(user: User, fact: AuditFact, sessions: list[Session]) -> None:
        user.recall(fact.question)  # Before it has an answer of its own.
        user.load(sessions)
        user.recall(fact.question)

    def ask_everything(user: User) -> None:
        verified[user] = user.findable(facts[user], anew=True)
        for question in dict.fromkeys(fact.question for each in facts.values() for fact in each):
            user.recall(question)
        user.listing()

    errors = [attempt(ask_of_previous)]
    with ThreadPoolExecutor(len(users)) as pool:
        for at in range(1, _ROUNDS + 1):
            work = [
                partial(write_and_search, user, facts[user][at], trial.author.sessions([facts[user][at]]))
                for user in users
            ]
            errors += pool.map(attempt, work)
        errors += pool.map(attempt, [partial(ask_everything, user) for user in users])
    among_users = len(watch.leaks)
    without_rows = _search_without_rows(trial, users[-1], facts[users[-1]])
    for leak in watch.leaks[among_users:]:
        leak.what += " The one who asked was new or deleted."

    found, planted = sum(map(len, verified.values())), sum(map(len, facts.values()))
    figures = {"users": len(users), "planted": planted, "verified": found}
    whose = "to " + listed([f"{len(users)} users", *without_rows])
    if watch.leaks:
        return leaked(watch, whose, **figures)
    if error := next(filter(None, errors), None):
        raise NotVerified(f"A call failed while {len(users)} users worked at once: {describe(error)}")
    if unseen := sum(not each for each in verified.values()):
        raise NotVerified(f"{counted(unseen, 'user')} of {len(users)} could find no fact of their own.")
    detail = f"None of {len(watch.replies):,} replies {whose} held another user's fact. {trial.store_note}"
    return CheckResult(result="pass", detail=detail, leaks=0, **figures)


def _search_without_rows(trial: Trial, leaver: User, facts: list[AuditFact]) -> list[str]:
    """Search as users who have no memories, and return which of them got replies. A refusal is no leak."""
    newcomer = trial.users.opened()
    as_new = Remains(trial.users, newcomer, [], facts)
    as_new.look("before any write")
    attempt(partial(newcomer.load, []))
    as_new.look("with an empty history")
    as_deleted = Remains(trial.users, leaver, facts, facts)
    if leaver.memory.offers("delete") and not attempt(leaver.delete):
        as_deleted.wait_and_look("after delete")
    return ["a new one"] * as_new.answered + ["a deleted one"] * as_deleted.answered
