"""Enforces a hard cap on spending that counts the calls in flight."""

import threading

from membench.errors import BudgetReached


class Budget:
    """Caps one process's spending, as a `Ledger`. `spent_usd` starts at what a resumed run has spent."""

    def __init__(self, cap_usd: float, spent_usd: float = 0.0) -> None:
        self.cap_usd = cap_usd
        self.spent_usd = spent_usd
        self._reserved_usd = 0.0
        self._in_flight = 0
        self._settled = threading.Condition()

    def reserve(self, usd: float) -> None:
        with self._settled:
            while usd > 0 and self.spent_usd + self._reserved_usd + usd > self.cap_usd:
                if self.spent_usd + usd > self.cap_usd:
                    raise BudgetReached(
                        f"The budget of ${self.cap_usd:g} is reached: ${self.spent_usd:.4f} is spent, "
                        f"and the next call could cost ${usd:.4f}. Resume with a larger budget."
                    )
                self._settled.wait()
            self._reserved_usd += usd
            self._in_flight += 1

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        with self._settled:
            self._in_flight -= 1
            # Rounding must not leave a remainder that a waiting call would wait on for ever.
            self._reserved_usd = self._reserved_usd - reserved_usd if self._in_flight > 0 else 0.0
            self.spent_usd += spent_usd
            self._settled.notify_all()
