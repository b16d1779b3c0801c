"""Lays out the monthly bill as plain-text tables, with its counts and assumptions."""

from collections.abc import Mapping

from membench.reports.decision.assumptions import Assumptions, Plan
from membench.reports.decision.bill import Line, MonthlyBill, bill_of
from membench.reports.model import Scorecard, System
from membench.reports.render.sections import Table
from membench.reports.wording import ABSENT, counted, dollars, listed

PRICE_UNITS = {
    "fee": "a month",
    "per_message": "a message",
    "per_search": "a search",
    "per_item": "a stored item a month",
}
_METHOD = (
    "Model calls cost what the run measured for each message and question, at list prices and without the "
    "judge. Messages are assumed to be as long as this data set's, and one month's items to be "
    "stored. Servers and vendors' fees count only as entered."
)


def bills_of(card: Scorecard, assumptions: Assumptions) -> dict[str, MonthlyBill]:
    return {system.name: bill_of(card, system, assumptions) for system in card.ranked_systems}


def amount(cost: MonthlyBill | Line) -> str:
    if cost.usd is None and cost.known_usd:
        return f"unknown, at least {dollars(cost.known_usd)}"
    return dollars(cost.usd)


def traffic(assumptions: Assumptions, bills: Mapping[str, MonthlyBill]) -> str:
    """Word the traffic that the bills assume. The sentence goes wherever a total is shown."""
    each = f"{_number(assumptions.messages)} messages and {_number(assumptions.questions)} questions"
    defaults = Assumptions()
    example = all(getattr(assumptions, n) == getattr(defaults, n) for n in ("users", "messages", "questions"))
    sentence = f"Bills are for {'an example of ' * example}{counted(assumptions.users, 'user')}"
    without = any(bill.without_reading for bill in bills.values())
    return f"{sentence}, each with {each} a month{', without reading: the run had no reader' * without}."


def bill_tables(card: Scorecard, assumptions: Assumptions) -> list[Table]:
    bills = bills_of(card, assumptions)
    return [_costs(card, assumptions, bills), _counts(bills)]


def _costs(card: Scorecard, assumptions: Assumptions, bills: Mapping[str, MonthlyBill]) -> Table:
    rows = [
        [
            name,
            amount(bill),
            amount(bill.writing),
            amount(bill.searching),
            _reading(card.system(name), bill),
            ABSENT if assumptions.plan_of(card.system(name)).per_item is None else amount(bill.storing),
            dollars(bill.fee_usd) if bill.fee_usd else ABSENT,
        ]
        for name, bill in bills.items()
    ]
    notes = [f"{traffic(assumptions, bills)} {_METHOD}"]
    if assumptions.reader_price is not None:
        notes.append(f"Without a priced reader, a million tokens cost ${_number(assumptions.reader_price)}.")
    for system in card.ranked_systems:
        notes += _notes_on(system, assumptions.plan_of(system), bills[system.name])
    columns = ["System", "A month", "Writing", "Searching", "Reading", "Storing", "Fee"]
    return Table("Monthly bill", columns, rows, notes)


def _reading(system: System, bill: MonthlyBill) -> str:
    if system.answers_itself:
        return "in searching"
    return "not measured" if bill.without_reading else amount(bill.reading)


def _notes_on(system: System, plan: Plan, bill: MonthlyBill) -> list[str]:
    prices = [
        f"${_number(price)} {PRICE_UNITS[name]}" for name, price in plan.model_dump(exclude_none=True).items()
    ]
    notes = [f"Entered for {system.name}: {listed(prices)}."] if prices else []
    if bill.lacks:
        notes.append(f"The bill of {system.name} needs {listed(bill.lacks)}.")
    if history := bill.history:
        size = f"{history.messages:,.0f} messages ({history.tokens:,.0f} tokens)"
        notes.append(
            f"{system.name} sends a history of {size} with each question. Its bill grows with the history, "
            f"up to a window of {history.window:,} tokens."
        )
    if system.answers_itself:
        notes.append(f"{system.name} answers itself, so its reading is part of searching.")
    return notes


def _counts(bills: Mapping[str, MonthlyBill]) -> Table:
    def whole(count: float | None) -> str:
        return "unknown" if count is None else f"{count:,.0f}"

    rows = [
        [
            name,
            *(whole(line.count) for line in (bill.writing, bill.searching, bill.storing)),
            *(whole(line.tokens) for line in (bill.writing, bill.searching, bill.reading)),
        ]
        for name, bill in bills.items()
    ]
    columns = [
        *("System", "Messages", "Searches", "Stored items"),
        *("Tokens to write", "Tokens to search", "Tokens to read"),
    ]
    note = (
        "Tokens are unknown where calls are hidden; without a reader, the retrieved "
        "context's stand in. Stored items are known where a system lists its memories."
    )
    return Table("A month's counts", columns, rows, [note])


def _number(value: float) -> str:
    return f"{value:,.10f}".rstrip("0").rstrip(".")
