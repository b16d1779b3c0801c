"""Retries calls to one endpoint, and decides whether a failure ends the call or halts the run."""

import logging
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from membench.errors import CallFailed, Halt, KeyRejected, MembenchError, Outage
from membench.models.retries.faults import TRANSIENT, Fault, Kind, classify
from membench.models.retries.throttle import Throttle
from membench.models.retries.waiting import WaitClock, raise_if_stopped, sleep
from membench.redaction import Scrubber

T = TypeVar("T")
log = logging.getLogger(__name__)

_MOST_DOUBLINGS = 5
_LONGEST_RETRY_AFTER_S = 300.0
_PROBES = 3
_UNAVAILABLE = frozenset({429, 502, 503, 529})
_FAILED_ATTEMPTS_IN_AN_OUTAGE = 18
_CAUSES = {
    Kind.OVERFLOW: "The prompt overflows the context window of",
    Kind.FILTERED: "A content filter blocked the call to",
}


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    backoff_s: float
    stop: threading.Event
    scrub: Scrubber

    def delay_s(self, failures: int) -> float:
        return float(self.backoff_s * 2 ** min(failures - 1, _MOST_DOUBLINGS) * random.uniform(1, 1.5))


class _AttemptFailed(Exception):
    def __init__(self, error: Exception) -> None:
        self.error, self.fault = error, classify(error)


class EndpointRetrier:
    """Limits and retries calls to one endpoint. It tracks outages by model, as others may still work."""

    def __init__(self, name: str, throttle: Throttle, policy: RetryPolicy) -> None:
        self._name, self._throttle, self._policy = name, throttle, policy
        self._halts: dict[str | None, Halt] = {}
        self._worked_at: dict[str | None, float] = {}
        self._failures_in_a_row = 0
        self._probing = threading.Lock()

    def call(
        self,
        request: Callable[[], T],
        clock: WaitClock,
        *,
        idempotent: bool = True,
        model: str | None = None,
        probe: Callable[[], object] | None = None,
    ) -> T:
        """Run a request as `Retrier.call` says. `probe` is a trivial one that tests for an outage."""
        failures: Counter[bool] = Counter()
        while True:
            retried_since = time.perf_counter()
            try:
                return self._attempt(request, clock, model)
            except _AttemptFailed as caught:
                failed, fault = caught, caught.fault
            if fault.kind not in TRANSIENT:
                raise self._refusal(fault, model) from failed.error
            if not failures:
                failing_since = time.perf_counter()
            # A rate limit often lasts a minute, so it has an allowance of its own, twice as large.
            throttled = fault.kind is Kind.THROTTLED
            failures[throttled] += 1
            repeatable = idempotent or fault.kind in {Kind.THROTTLED, Kind.UNREACHABLE}
            if not repeatable or failures[throttled] >= self._policy.attempts * (2 if throttled else 1):
                # A probe can settle the matter, so with one only the freshest successes are evidence.
                since = retried_since if probe else failing_since
                down = self._is_down(fault, since, clock, model, probe, retried=repeatable)
                raise self._give_up(fault, failures.total(), model, down=down) from failed.error
            self._back_off(failed, failures[throttled], clock, model)

    def _attempt(self, request: Callable[[], T], clock: WaitClock, model: str | None) -> T:
        with clock:
            began = self._throttle.acquire(lambda: self._check(model))
        succeeded = False
        try:
            result = request()
            succeeded = True
        except MembenchError:
            raise
        except Exception as error:
            failed = _AttemptFailed(error)
            if failed.fault.kind is Kind.THROTTLED:
                # Before the slot is released, or the next request would slip through.
                asked_s = failed.fault.retry_after_s or self._policy.backoff_s
                self._throttle.back_off(asked_s if asked_s <= _LONGEST_RETRY_AFTER_S else 0.0, began)
            elif failed.fault.kind in TRANSIENT:
                self._failures_in_a_row += 1
            raise failed from None
        finally:
            self._throttle.release(succeeded=succeeded)
        self._worked_at[model] = max(began, self._worked_at.get(model, began))
        self._failures_in_a_row = 0
        return result

    def _check(self, model: str | None) -> None:
        raise_if_stopped(self._policy.stop)
        if halt := self._halts.get(None) or self._halts.get(model):
            raise type(halt)(str(halt))

    def _back_off(self, failed: _AttemptFailed, failures: int, clock: WaitClock, model: str | None) -> None:
        fault = failed.fault
        detail = fault.shown(self._policy.scrub)
        asked_s = fault.retry_after_s or 0.0
        if asked_s > _LONGEST_RETRY_AFTER_S:
            message = f"{self._subject(model)} asks for a wait of {asked_s / 60:.0f} minutes ({detail})."
            raise self._halt(Outage(f"{message} Resume after that."), model) from failed.error
        delay_s = max(asked_s, self._policy.delay_s(failures))
        log.info("Retrying %s in %.1f s: %s", self._subject(model), delay_s, detail)
        with clock:
            sleep(self._policy.stop, delay_s)

    def _is_down(
        self,
        fault: Fault,
        since: float,
        clock: WaitClock,
        model: str | None,
        probe: Callable[[], object] | None,
        *,
        retried: bool,
    ) -> bool:
        def worked_meanwhile() -> bool:
            return self._worked_at.get(model, -math.inf) > since

        if fault.kind is Kind.UNREACHABLE:
            return not worked_meanwhile()
        if probe is None:
            if self._failures_in_a_row >= max(_FAILED_ATTEMPTS_IN_AN_OUTAGE, self._policy.attempts + 1):
                return True
            return retried and fault.status in _UNAVAILABLE and not worked_meanwhile()
        with self._probing:
            for tried in range(1, _PROBES + 1):
                if worked_meanwhile():
                    return False
                try:
                    self._attempt(probe, clock, model)
                    return False
                except _AttemptFailed as failed:
                    if failed.fault.kind not in TRANSIENT:
                        return False
                    if tried < _PROBES:
                        self._back_off(failed, tried, clock, model)
            return not worked_meanwhile()

    def _give_up(self, fault: Fault, attempts: int, model: str | None, *, down: bool) -> MembenchError:
        detail = fault.shown(self._policy.scrub)
        if not down:
            tries = f" {attempts} times" if attempts > 1 else ""
            return CallFailed(f"The call to {self._subject(model)} failed{tries}: {detail}")
        if fault.kind is Kind.UNREACHABLE:
            return self._halt(
                Outage(f"Cannot reach {self._name} ({detail}). Try again when it is back."), None
            )
        message = f"{self._subject(model)} has stopped answering ({detail}). Try again when it is back."
        return self._halt(Outage(message), model)

    def _refusal(self, fault: Fault, model: str | None) -> MembenchError:
        detail = fault.shown(self._policy.scrub)
        if fault.kind is Kind.KEY:
            return self._halt(KeyRejected(f"{self._name} rejected the key ({detail})."), None)
        if fault.kind is Kind.QUOTA:
            return self._halt(KeyRejected(f"The quota at {self._name} is spent ({detail})."), None)
        if fault.kind is Kind.DAILY_QUOTA:
            message = f"The daily quota of {self._subject(model)} is spent ({detail})."
            return self._halt(KeyRejected(f"{message} Resume when it has been reset."), model)
        if fault.kind is Kind.OVER_RATE_LIMIT:
            return CallFailed(
                f"One request is larger than your rate limit for {self._subject(model)} ({detail}). "
                "Raise that limit with the provider, or send less, with a lower k or context budget."
            )
        if model and (fault.kind is Kind.NO_MODEL or fault.status in {404, 405}):
            message = f"{self._name} does not serve the model {model} ({detail})."
            return self._halt(KeyRejected(f"{message} Check the model's name and the base URL."), model)
        if cause := _CAUSES.get(fault.kind):
            return CallFailed(f"{cause} {self._subject(model)} ({detail}).")
        return CallFailed(f"The call to {self._subject(model)} failed: {detail}")

    def _halt(self, halt: Halt, model: str | None) -> Halt:
        self._halts.setdefault(model, type(halt)(str(halt)))  # A copy, which holds no traceback.
        return halt

    def _subject(self, model: str | None) -> str:
        return f"{model} at {self._name}" if model else self._name
