"""Draws the fields that every job which can call a model has: its budget, prices and model options."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from membench.errors import InputError
from membench.model_config import DEFAULT_CAP_USD, NO_CAP, Spending, format_model_options, parse_model_options
from membench.ui.binding import bound

_SIDES = ("input", "output")
_DOLLARS: dict[str, Any] = {"min_value": 0.0, "format": "%g"}


def spending_form(
    key: str,
    models: Iterable[str | None],
    given: Spending | None = None,
    *,
    kept: dict[str, Any] | None = None,
    expanded: bool = False,
) -> Callable[[], Spending]:
    """Draw the fields, and return a function that reads them and raises `InputError` for a bad value.

    The fields start as `given`. To keep what is typed after the user leaves the page, give a dict as `kept`,
    which `read_spending` can read later. That does not work inside `st.form`.
    """
    given = given or Spending()
    first = _as_typed(given)
    models = list(models)
    keys: dict[str, str] = {}

    def tied(name: str, empty: Any = None) -> dict[str, Any]:
        value = first.get(name, empty)
        if kept is not None:
            binding = bound(f"{key}:{name}", kept.get(name, value), partial(kept.__setitem__, name))
            return binding | {"value": empty}
        keys[name] = f"{key}:{name}:{hash(value)}"  # Another starting value needs another widget.
        return {"key": keys[name], "value": value}

    with st.expander("Budget, prices and model options", expanded):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.number_input(
                "Budget in dollars",
                step=1.0,
                placeholder=f"{DEFAULT_CAP_USD:g}",
                help="The most that may be spent. Work stops before it would go over, and can be resumed.",
                **_DOLLARS,
                **tied("budget"),
            )
            st.checkbox("Remove the cap", **tied("uncapped", False))
        prices = st.container()
        others = st.text_input(
            "Other models to price",
            placeholder="Such as a system's embedding model",
            help="Their names, with commas between them. A budget needs the price of every model.",
            **tied("others", ""),
        )
        for model in _priced(given, models, others):
            prices.text(f"Price of {model}")
            for side, column in zip(_SIDES, prices.columns(2), strict=True):
                label = f"Dollars a million {side} tokens"
                column.number_input(label, placeholder="As listed", **_DOLLARS, **tied(f"{side}:{model}"))
        st.text_area(
            "Model options",
            placeholder="reasoning_effort=low",
            height=68,
            help="Fields to add to each request, one a line: KEY=VALUE, or MODEL:KEY=VALUE for one model.",
            **tied("options", ""),
        )

    def chosen() -> Spending:
        typed = {name: st.session_state[each] for name, each in keys.items() if each in st.session_state}
        return read_spending(given, typed if kept is None else kept, models)

    return chosen


def read_spending(given: Spending, typed: Mapping[str, Any], models: Iterable[str | None]) -> Spending:
    """Return `given`, changed by what was typed. A price for a model that is no longer used is left out."""
    values = _as_typed(given) | dict(typed)
    prices = {}
    for model in _priced(given, models, values.get("others")):
        pair = [values.get(f"{side}:{model}") for side in _SIDES]
        if pair.count(None) == 1:
            raise InputError(f"Give both prices of {model}, or neither.")
        if None not in pair:
            prices[model] = pair
    return Spending(
        budget=NO_CAP if values["uncapped"] else values["budget"],
        prices=prices,
        model_options=parse_model_options(filter(str.strip, values["options"].splitlines())),
    )


def _priced(given: Spending, models: Iterable[str | None], others: str | None) -> list[str]:
    named = map(str.strip, (others or "").split(","))
    return list(dict.fromkeys(filter(None, [*models, *given.prices, *named])))


def _as_typed(given: Spending) -> dict[str, Any]:
    return {
        "budget": given.budget if given.needs_prices else None,
        "uncapped": given.cap_usd is None,
        "options": "\n".join(format_model_options(given.model_options)),
    } | {
        f"{side}:{model}": dollars
        for model, pair in given.prices.items()
        for side, dollars in zip(_SIDES, pair, strict=True)
    }
