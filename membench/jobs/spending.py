"""Checks, before a job starts, that its budget can be kept and will be enough."""

from collections.abc import Iterable

from membench.errors import InputError
from membench.model_config import Spending
from membench.models.spending.meter import unpriced_refusal
from membench.models.spending.prices import Prices


def require_prices(spending: Spending, models: Iterable[str | None]) -> None:
    """Refuse a budget that the user gave and that cannot be kept, because a model has no price."""
    if not spending.needs_prices:
        return
    prices = Prices(spending.prices)
    for model in filter(None, models):
        if prices.cost(model, 1, 1) is None:
            raise InputError(unpriced_refusal(model))


def over_cap_warnings(spending: Spending, estimate_usd: float, spent_usd: float = 0.0) -> list[str]:
    """Return a warning if the job will probably be stopped by its cap, and otherwise none."""
    cap = spending.cap_usd
    if cap is None or not estimate_usd or spent_usd + estimate_usd <= cap:
        return []
    whose = "the default budget" if spending.budget is None else "the budget"
    earlier = f", with the ${spent_usd:,.4f} spent so far," if spent_usd else ""
    return [
        f"The estimate of ${estimate_usd:,.4f}{earlier} is above {whose} of ${cap:g}, so the work will "
        "probably pause before the end. Raise the budget to finish in one go."
    ]
