"""Checks, before a job starts, that its budget can be kept and that its model options will be used."""

from collections.abc import Iterable

from membench.errors import InputError
from membench.model_config import ModelOptions, Spending
from membench.models.spending.meter import unpriced_refusal
from membench.models.spending.prices import Prices
from membench.redaction import mask_embedded


def require_prices(spending: Spending, models: Iterable[str | None]) -> None:
    """Refuse a budget that the user gave and that cannot be kept, because a model has no price."""
    if not spending.needs_prices:
        return
    prices = Prices(spending.prices)
    for model in filter(None, models):
        if prices.cost(model, 1, 1) is None:
            raise InputError(unpriced_refusal(model))


def check_option_models(
    options: ModelOptions, models: Iterable[str | None], *, refuse: bool = True
) -> list[str]:
    """Refuse options for a model that is none of the job's `models`, since its name is probably misspelt.

    Where the job may call other models too, pass `refuse=False` to get a warning instead.
    """
    known = list(dict.fromkeys(filter(None, models)))
    unknown = [mask_embedded(name) for name in options if name and name not in known]
    if not unknown:
        return []
    listed = f"Its models are: {', '.join(map(mask_embedded, known))}." if known else "It names no model."
    message = f"A model option is for {unknown[0]}, which this job is not known to call. {listed}"
    if refuse:
        raise InputError(message)
    return [message]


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
