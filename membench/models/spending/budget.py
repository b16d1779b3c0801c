"""Enforces a hard cap on spending that counts the calls in flight, and can outlive its process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from membench.errors import AT_THE_CAP, BudgetReached, Cancelled, Halt, StoreError
from membench.models.spending.ledger_file import LedgerFile, read_liability

# The most by which a power cut overstates what is unsettled: a share of the cap, up to an amount.
_CEILING_SHARE = 0.01
_CEILING_USD = 1.0


class Budget:
    """Caps spending, as a `Ledger`. `spent_usd` counts a call of unknown cost at its worst case."""

    def __init__(self, cap_usd: float, spent_usd: float = 0.0) -> None:
        self.cap_usd = cap_usd
        self.spent_usd = spent_usd
        self._reserved_usd = 0.0
        self._in_flight = 0
        self._settled = threading.Condition()
        self._file: LedgerFile | None = None
        self._closed = False
        self._refusal = ""
        self._fault = ""

    def liability_usd(self) -> float:
        """The most that can have been spent, calls in flight included."""
        with self._settled:
            return self.spent_usd + self._reserved_usd

    def refuse(self, fault: str) -> None:
        """Halt every later call with the message `fault`, since its reply would be wasted."""
        self._fault = fault

    def reserve(self, usd: float) -> None:
        self._take(usd)
        try:
            if self._file and usd > 0:
                self._file.commit()
        except OSError as error:
            self.settle(usd, 0.0)
            raise BudgetReached(f"The budget cannot be recorded, so no call is sent ({error}).") from None
        if self._fault:
            self.settle(usd, 0.0)
            raise Halt(self._fault)
        if self._closed:
            self.settle(usd, 0.0)
            raise Cancelled("The job has stopped, and its budget takes no more calls.")

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        with self._settled:
            self._in_flight -= 1
            # Rounding must not leave a remainder that a waiting call would wait on for ever.
            self._reserved_usd = self._reserved_usd - reserved_usd if self._in_flight > 0 else 0.0
            self.spent_usd += spent_usd
            self._settled.notify_all()
        if self._file:
            self._file.lower()

    def record_in(self, path: Path, accounts: Sequence[str]) -> None:
        try:
            step_usd = min(self.cap_usd * _CEILING_SHARE, _CEILING_USD)
            self._file = LedgerFile(path, accounts, self.liability_usd, step_usd)
        except OSError as error:
            raise StoreError(f"Cannot record the budget in {path} ({error}). Nothing was sent.") from None

    def close(self) -> None:
        self._closed = True
        if self._file:
            self._file.close()

    def _take(self, usd: float) -> None:
        with self._settled:
            while usd > 0 and self.spent_usd + self._reserved_usd + usd > self.cap_usd:
                if self.spent_usd + usd > self.cap_usd:
                    # Worded once, so that all the systems that it stops give one reason.
                    self._refusal = self._refusal or (
                        f"The budget of ${self.cap_usd:g} is reached: the next call could cost "
                        f"${usd:.{4 if usd >= 0.001 else 6}f}, {AT_THE_CAP}. Raise it to go on."
                    )
                    raise BudgetReached(self._refusal)
                self._settled.wait()
            self._reserved_usd += usd
            self._in_flight += 1


@contextmanager
def durable_budget(
    path: Path, cap_usd: float, spent_usd: float = 0.0, accounts: Sequence[str] = ()
) -> Iterator[Budget]:
    """Open a budget that is also kept in a file, so that no crash makes it forget a call.

    Each reservation is in the file at `path` before its call is sent. Opening that file again goes on
    from the amount in it, or from `spent_usd` if that is more. The caller owns the job, and so the file.
    """
    earlier = read_liability(path)
    with closing(Budget(cap_usd, max(spent_usd, earlier.usd if earlier else 0.0))) as budget:
        budget.record_in(path, accounts)
        yield budget
