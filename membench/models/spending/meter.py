"""Books every attempt that may be billed: to the budget before it is sent, and to the run's usage after."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from membench.models.interface import Ledger
from membench.models.retries.waiting import WaitClock
from membench.models.spending.prices import Prices
from membench.records import Phase, Usage
from membench.redaction import mask_embedded
from membench.spec import is_local_program

# No tokenizer makes more tokens than there are bytes. This covers what a chat template adds.
_TEMPLATE_TOKENS = 256


@dataclass(frozen=True)
class Payer:
    """Who a call is booked to, and whose waiting it is."""

    system: str
    phase: Phase
    clock: WaitClock
    probing: bool = False  # The call tests the server, so it is spent but no part of the system's list cost.


@dataclass
class Bill:
    """What one attempt cost. It stays free unless it is charged."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    discounted_tokens: int = 0  # The part of the input that the provider's prompt cache served.
    charged: bool = False
    estimated: bool = False
    lost: bool = False  # No usable reply came, so the server may have billed anything up to the limit.

    def charge(self, input_tokens: int, output_tokens: int, *, estimated: bool, lost: bool = False) -> None:
        self.input_tokens, self.output_tokens = input_tokens, output_tokens
        self.charged, self.estimated, self.lost = True, estimated, lost


class Meter:
    """Prices each attempt, charges it to the budget and reports its usage."""

    def __init__(self, prices: Prices, ledger: Ledger | None, on_usage: Callable[[Usage], None]) -> None:
        self.prices, self._ledger, self._on_usage = prices, ledger, on_usage

    def is_capped(self, model: str) -> bool:
        return self._ledger is not None and self.prices.cost(model, 0, 0) is not None

    @contextmanager
    def attempt(self, payer: Payer, model: str, request_bytes: int, max_tokens: int) -> Iterator[Bill]:
        worst_usd = None
        with payer.clock:  # The first look-up of a price is slow, and no part of any latency.
            if self.is_capped(model) and self._ledger:
                worst_usd = self.prices.cost(model, request_bytes + _TEMPLATE_TOKENS, max_tokens) or 0.0
                self._ledger.reserve(worst_usd)
        bill = Bill()
        try:
            yield bill
        finally:
            if bill.charged:
                tokens = bill.input_tokens, bill.output_tokens
                with payer.clock:
                    bill.cost_usd = self.prices.cost(model, *tokens, bill.discounted_tokens)
            if self._ledger and worst_usd is not None:
                with payer.clock:
                    self._ledger.settle(worst_usd, worst_usd if bill.lost else bill.cost_usd or 0.0)
            if bill.charged:
                self._on_usage(self._usage(payer, model, bill))

    def _usage(self, payer: Payer, model: str, bill: Bill) -> Usage:
        listed = 0.0 if payer.probing else bill.cost_usd
        return Usage(
            payer.system,
            payer.phase,
            shown_model(model),
            calls=1,
            input_tokens=bill.input_tokens,
            output_tokens=bill.output_tokens,
            cost_usd=bill.cost_usd,
            estimated=bill.estimated,
            discounted_tokens=bill.discounted_tokens,
            saved_usd=None if listed is None or bill.cost_usd is None else listed - bill.cost_usd,
        )

    def cache_hit(
        self, payer: Payer, model: str, input_tokens: int, output_tokens: int, discounted_tokens: int = 0
    ) -> None:
        with payer.clock:
            saved = self.prices.cost(model, input_tokens, output_tokens, discounted_tokens)
        self._on_usage(Usage(payer.system, payer.phase, shown_model(model), cached_calls=1, saved_usd=saved))


def shown_model(model: str) -> str:
    return mask_embedded(model) if is_local_program(model) else model
