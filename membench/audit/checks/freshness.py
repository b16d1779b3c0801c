"""Measures how soon a write can be found, and how soon a changed fact outranks the old one."""

import time
from collections.abc import Callable
from functools import partial

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial
from membench.audit.facts import AuditFact
from membench.audit.spec import AuditSpec
from membench.audit.users import K, User
from membench.reports.audit_model import CheckResult
from membench.reports.wording import seconds

_WRITES = 3
_BACKGROUND_TURNS = 5
_SLOWING = 1.2  # Between looks, so a time is at most about a fifth too long.


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    return CheckWorkload([_BACKGROUND_TURNS, *[1] * (_WRITES + 1)], _WRITES + 3)


def check(trial: Trial) -> CheckResult:
    # A server's adapter would add its own wait for results to settle to every time.
    trial.users.settings = trial.users.settings.model_copy(update={"settle_s": 0})
    user, facts = trial.user_with(trial.author.small_talk(_BACKGROUND_TURNS)), trial.author.facts(_WRITES)
    user.recall_anew(facts[0])  # A first search may load a model.
    patience, times = f"{trial.users.patience_s:g} s", []
    for fact in facts:
        if (taken := _time_until(trial, user, fact, partial(_is_found, user, fact))) is None:
            raise NotVerified(f"A new fact was not found within {patience} of its write.")
        times.append(taken)

    old, new = facts[-1], trial.author.fact(_WRITES - 1, changed=True)

    def displaces() -> bool:
        hits = user.recall_anew(new)[:K]
        old_rank, new_rank = old.rank_in(hits), new.rank_in(hits)
        return new_rank is not None and (old_rank is None or new_rank < old_rank)

    displaced_s = _time_until(trial, user, new, displaces)
    old_still_served = old.found_in(user.recall_anew(old)[:K])
    visible_s = sorted(times)[_WRITES // 2]
    change = (
        "A changed fact did not outrank the old one" + f" within {patience}" * bool(trial.users.patience_s)
        if displaced_s is None
        else f"A changed fact came first after {seconds(displaced_s)}"
        + ", with the old one still served" * old_still_served
    )
    return CheckResult(
        result="measured",
        detail=f"A new fact was found {seconds(visible_s)} after its write began. {change}.",
        planted=_WRITES,
        verified=_WRITES,
        visible_s=visible_s,
        displaced_s=displaced_s,
        old_still_served=old_still_served,
    )


def _is_found(user: User, fact: AuditFact) -> bool:
    return fact.found_in(user.recall_anew(fact)[:K])


def _time_until(trial: Trial, user: User, fact: AuditFact, holds: Callable[[], bool]) -> float | None:
    """Write a fact, and return the seconds until `holds` is true, or None if it never is.

    The clock starts before the write, since a system may index before or after it returns.
    """
    began = time.perf_counter()
    user.load(trial.author.sessions([fact]))
    return time.perf_counter() - began if trial.users.within_patience(holds, _SLOWING) else None
