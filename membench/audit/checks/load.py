"""Measures searches sent on a fixed schedule, at rising rates, until one does not hold."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from statistics import median

import numpy as np

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, Trial, require_found
from membench.audit.facts import AuditFact
from membench.audit.spec import AuditSpec
from membench.audit.users import K, User
from membench.errors import Halt, describe
from membench.reports.audit_model import CheckResult, LoadStep
from membench.reports.wording import seconds

GENTLE_RATES = (1.0, 2.0, 5.0)
_IN_PROCESS_RATES = (10.0, 50.0, 200.0)
_FACTS_EACH = 3
_UNLOADED_SEARCHES = 3
_MOST_IN_FLIGHT = 256  # Further requests queue here, which counts in their time.
_TOLERATED_ERRORS = 0.01
_SLACK_S = 0.5  # A rate holds while p95 is within this of twice the unloaded time.
_DRAIN_S = 10.0
_NO_REPLY = "No reply came in time."


def rates_for(spec: AuditSpec, system: ResolvedSystem) -> tuple[float, ...]:
    """Return the rates to try. A system that may reach somebody's service gets gentle ones by default."""
    return spec.rates or (_IN_PROCESS_RATES if system.traits.plain_computation else GENTLE_RATES)


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    scheduled = sum(_requests(spec, rate) for rate in rates_for(spec, system))
    return CheckWorkload(
        [_FACTS_EACH] * spec.users, _FACTS_EACH * spec.users + _UNLOADED_SEARCHES + scheduled
    )


def check(trial: Trial) -> CheckResult:
    found: dict[User, list[AuditFact]] = {}
    for _ in range(trial.spec.users):
        facts = trial.author.facts(_FACTS_EACH)
        user = trial.user_with(facts)
        found[user] = user.findable(facts, anew=True)
        require_found(found[user])
    targets = ((user, found[user][lap % len(found[user])]) for lap in itertools.count() for user in found)
    unloaded = [_search(*next(targets), time.perf_counter())[0] for _ in range(_UNLOADED_SEARCHES)]
    limit_s = 2 * median(unloaded) + _SLACK_S

    steps: list[LoadStep] = []
    hung = False
    for rate in rates_for(trial.spec, trial.users.system):
        step, failures = _step(trial, targets, rate, limit_s)
        steps.append(step)
        hung |= _NO_REPLY in failures
        if not step.holds:
            break
    if hung and (host := trial.users.system.host):
        host.stop()  # Or the users' removal would queue behind those searches.
    highest = max((each.rate for each in steps if each.holds), default=None)
    p95 = f"p95 was {seconds(step.p95_s or 0)} over {step.requests:,} searches"
    if step.holds:
        detail = f"It held at {step.rate:g} searches a second, the highest rate tried: {p95}."
    else:
        held = f"It held at {highest:g} searches a second, but not" if highest else "It did not hold"
        errors = f", with {step.errors:,} errors. The first: {failures[0]}" if step.errors else "."
        detail = f"{held} at {step.rate:g} a second: {p95}, against a limit of {seconds(limit_s)}{errors}"
    return CheckResult(
        result="measured", detail=detail, users=len(found), steps=steps, highest_rate=highest, limit_s=limit_s
    )


def _requests(spec: AuditSpec, rate: float) -> int:
    return max(round(rate * spec.step_s), 1)


def _step(
    trial: Trial, targets: Iterator[tuple[User, AuditFact]], rate: float, limit_s: float
) -> tuple[LoadStep, list[str]]:
    pool, began, sent = ThreadPoolExecutor(_MOST_IN_FLIGHT), time.perf_counter(), {}
    try:
        for number in range(1, _requests(trial.spec, rate) + 1):
            due = began + number / rate
            trial.users.models.sleep(max(due - time.perf_counter(), 0))
            sent[pool.submit(_search, *next(targets), due)] = due
        answered = wait(sent, limit_s + _DRAIN_S).done
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    outcomes = [
        future.result() if future in answered else (time.perf_counter() - due, _NO_REPLY)
        for future, due in sent.items()
    ]
    errors = [error for _, error in outcomes if error]
    p50, p95, p99 = np.percentile([taken for taken, _ in outcomes], [50, 95, 99])
    holds = bool(len(errors) <= _TOLERATED_ERRORS * len(sent) and p95 <= limit_s)
    step = LoadStep(
        rate=rate, requests=len(sent), errors=len(errors), p50_s=p50, p95_s=p95, p99_s=p99, holds=holds
    )
    return step, errors


def _search(user: User, fact: AuditFact, due: float) -> tuple[float, str | None]:
    """Search for a fact.

    Return the seconds since the search was due, and any error, such as a missing fact.
    """
    try:
        error = None if fact.found_in(user.recall_anew(fact)[:K]) else "A reply lacked the fact."
    except Halt:
        raise
    except Exception as failure:
        error = describe(failure)
    return time.perf_counter() - due, error
