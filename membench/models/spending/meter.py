"""Books every attempt that may be billed: to the budget before it is sent, and to the run's usage after."""

import logging
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from membench.errors import BudgetReached
from membench.model_config import Spending, is_local_program
from membench.models.interface import Ledger
from membench.models.names import is_substitute
from membench.models.retries.waiting import WaitClock
from membench.models.spending.prices import Prices
from membench.records import Phase, Usage
from membench.redaction import mask_embedded

log = logging.getLogger(__name__)

# No tokenizer makes more tokens than there are bytes. This covers what a chat template adds.
_TEMPLATE_TOKENS = 256


@dataclass(frozen=True)
class Payer:
    """The system and phase that a call is booked to, and the clock that counts its waiting."""

    system: str
    phase: Phase
    clock: WaitClock
    probing: bool = False  # The call tests the server, so it is spent but no part of the system's list cost.


@dataclass
class Charge:
    """What one attempt at a call cost. It stays free unless `record` is called."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    discounted_tokens: int = 0  # The part of the input that the provider's prompt cache served.
    written_tokens: int = 0  # The part that was written to that cache.
    served: str = ""  # The model that the reply names.
    recorded: bool = False
    estimated: bool = False
    lost: bool = False  # No usable reply came, so the server may have billed anything up to the limit.

    def record(self, input_tokens: int, output_tokens: int, *, estimated: bool, lost: bool = False) -> None:
        self.input_tokens, self.output_tokens = input_tokens, output_tokens
        self.recorded, self.estimated, self.lost = True, estimated, lost


class Meter:
    """Prices each attempt, charges it to the budget and reports its usage."""

    def __init__(self, spending: Spending, ledger: Ledger | None, on_usage: Callable[[Usage], None]) -> None:
        self.prices, self._spending = Prices(spending.prices), spending
        self._ledger, self._on_usage = ledger, on_usage
        self._served: dict[str, frozenset[str]] = {}
        self._lock = threading.Lock()

    def is_capped(self, model: str) -> bool:
        capped = self._ledger is not None and self._spending.cap_usd is not None
        return capped and self._worst_usd(model, 0, 0) is not None

    def expect(self, model: str, served: str) -> bool:
        """Make calls to `model` reserve enough for an answer from `served`. Return whether that is new."""
        with self._lock:
            known = self._served.get(model, frozenset())
            self._served[model] = known | {served}
        return served not in known

    @contextmanager
    def attempt(self, payer: Payer, model: str, request_bytes: int, max_tokens: int) -> Iterator[Charge]:
        with payer.clock:  # The first look-up of a price is slow, and no part of any latency.
            worst_usd = self._reserve(model, request_bytes + _TEMPLATE_TOKENS, max_tokens)
        charge = Charge()
        try:
            yield charge
        finally:
            with payer.clock:
                if charge.recorded:
                    charge.cost_usd = self._cost(model, charge)
                if self._ledger:
                    self._ledger.settle(worst_usd, worst_usd if charge.lost else charge.cost_usd or 0.0)
            if charge.recorded:
                self._on_usage(self._usage(payer, model, charge))

    def _reserve(self, model: str, input_tokens: int, max_tokens: int) -> float:
        if self._ledger is None:
            return 0.0
        known = self._served.get(model)
        usd = self._worst_usd(model, input_tokens, max_tokens)
        if usd is None and self._spending.needs_prices:
            raise BudgetReached(unpriced_refusal(model))
        self._ledger.reserve(usd or 0.0)
        if self._served.get(model) == known:
            return usd or 0.0
        self._ledger.settle(usd or 0.0, 0.0)  # While the call waited, a dearer model may have answered.
        return self._reserve(model, input_tokens, max_tokens)

    def _worst_usd(self, model: str, input_tokens: int, max_tokens: int) -> float | None:
        costs = (
            self.prices.cost(name, input_tokens, max_tokens, written=written)
            for name in {model, *(self.prices.priced_as(model, each) for each in self._served.get(model, ()))}
            for written in (0, input_tokens)
        )
        return max((cost for cost in costs if cost is not None), default=None)

    def _cost(self, model: str, charge: Charge) -> float | None:
        if charge.served and self.expect(model, charge.served) and is_substitute(model, charge.served):
            log.warning("%s was asked for, but %s answered.", model, charge.served)
        tokens = charge.input_tokens, charge.output_tokens, charge.discounted_tokens, charge.written_tokens
        return self.prices.cost(self.prices.priced_as(model, charge.served), *tokens)

    def _list_cost(self, model: str, charge: Charge) -> float | None:
        """Price a call with no prompt-cache discount, which would favour the system that asks second."""
        return self._cost(model, replace(charge, discounted_tokens=0, written_tokens=0))

    def _usage(self, payer: Payer, model: str, charge: Charge) -> Usage:
        listed = 0.0 if payer.probing else self._list_cost(model, charge)
        return Usage(
            payer.system,
            payer.phase,
            shown_model(model),
            calls=1,
            input_tokens=charge.input_tokens,
            output_tokens=charge.output_tokens,
            cost_usd=charge.cost_usd,
            estimated=charge.estimated,
            discounted_tokens=charge.discounted_tokens,
            saved_usd=None if listed is None or charge.cost_usd is None else listed - charge.cost_usd,
            list_tokens=0 if payer.probing else charge.input_tokens + charge.output_tokens,
            served_model=charge.served,
        )

    def cache_hit(self, payer: Payer, model: str, charge: Charge) -> None:
        """Book a reused reply. `charge` is what that reply cost when it was first made."""
        with payer.clock:
            saved = self._list_cost(model, charge)
        account = payer.system, payer.phase, shown_model(model)
        tokens = charge.input_tokens + charge.output_tokens
        self._on_usage(
            Usage(*account, cached_calls=1, saved_usd=saved, list_tokens=tokens, served_model=charge.served)
        )


def unpriced_refusal(model: str) -> str:
    name = shown_model(model)
    flag = f"--price {shlex.quote(f'{name}=INPUT,OUTPUT')}"
    return (
        f"The budget cannot be kept, because {name} has no known price. Give it one in dollars a million "
        f"tokens, such as 0,0 if it is free ({flag}), or lift the cap (--budget none). "
        'In the dashboard, both are under "Budget, prices and model options".'
    )


def shown_model(model: str) -> str:
    return mask_embedded(model) if is_local_program(model) else model
