"""Shows the monthly bill under a form for traffic and prices, which are saved as they are typed."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from membench.errors import InputError
from membench.reports.decision.assumptions import LARGEST, Assumptions, change_saved, load_assumptions
from membench.reports.model import Scorecard
from membench.reports.names import full_name
from membench.reports.render.bill import PRICE_UNITS, bill_tables
from membench.reports.render.charts.colours import system_colours
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.scorecard.pieces import show_table
from membench.ui.state import settings

_NOT_SAVED = "bill_not_saved"


def saved_assumptions() -> Assumptions:
    """Load the saved traffic and prices. If their file is damaged, say so and use the example traffic."""
    try:
        return load_assumptions(settings().home)
    except InputError as error:
        plain.notice(f"{error} Until then, bills use the example traffic.", "error")
        return Assumptions()


def show_bill(card: Scorecard, assumptions: Assumptions) -> None:
    left, right = st.columns(2, border=True)
    with left:
        plain.section("Your traffic", "It is saved, and applies to every scorecard and export.")
        _traffic(assumptions)
    with right:
        _plan(card, assumptions)
    with st.expander("What you can accept"):
        _limits(assumptions)
    if problem := st.session_state.pop(_NOT_SAVED, None):
        plain.notice(problem, "error")
    for table in bill_tables(card, assumptions):
        show_table(table, system_colours(card.systems))


def _store(name: str, value: float | None) -> None:
    _save({name: getattr(Assumptions(), name) if value is None else value})


def _limits(assumptions: Assumptions) -> None:
    with st.grid(3):
        for name, label, hint in (
            ("tolerance", "Tolerance: points that a cheaper pick may lose", ""),
            ("max_bill", "Most dollars a month", "No limit"),
            ("max_latency", "Slowest search at p95, in milliseconds", "No limit"),
            ("history", "Messages in a user's history, if it is all sent", "One month's"),
            ("window", "The reader's window, in tokens", "As listed for the model"),
        ):
            _amount(label, name, getattr(assumptions, name), partial(_store, name), hint)


def _traffic(assumptions: Assumptions) -> None:
    with st.grid(2):
        users = bound("bill:users", assumptions.users, partial(_store, "users"))
        st.number_input("Users", 1, LARGEST, value=None, step=100, **users)
        for name, label, hint in (
            ("messages", "Messages a user a month", ""),
            ("questions", "Questions a user a month", ""),
            ("reader_price", "Dollars a million tokens read", "If not listed"),
        ):
            _amount(label, name, getattr(assumptions, name), partial(_store, name), hint)


def _plan(card: Scorecard, assumptions: Assumptions) -> None:
    systems = {full_name(system): system for system in card.ranked_systems}
    name = chosen if (chosen := st.query_params.get("plan", "")) in systems else next(iter(systems))
    st.selectbox(
        "Plan or own costs of",
        systems,
        format_func=lambda each: systems[each].name,
        help="membench ships no vendor prices. A hidden cost stays unknown until it has a price, even 0.",
        **bound("bill:system", name, lambda chosen: st.query_params.update(plan=chosen)),
    )
    plan = assumptions.plan_of(systems[name])
    owner = assumptions.plan_name(systems[name])

    def store(price: str, value: float | None) -> None:
        _save({"plans": {owner: {price: value}}})

    with st.grid(2):
        for price, unit in PRICE_UNITS.items():
            _amount(f"Dollars {unit}", f"{price}:{owner}", getattr(plan, price), partial(store, price))


def _amount(
    label: str, key: str, value: float | None, store: Callable[[float | None], None], hint: str = ""
) -> None:
    st.number_input(
        label,
        0.0,
        float(LARGEST),
        value=None,
        step=1.0,
        format="%.10g",
        placeholder=hint or "Not entered",
        **bound(f"bill:{key}", None if value is None else float(value), store),
    )


def _save(fields: dict[str, object]) -> None:
    try:
        change_saved(settings().home, fields)
    except InputError as error:
        st.session_state[_NOT_SAVED] = str(error)
