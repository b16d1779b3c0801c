"""Defines the flags that every job which can call a model takes, and reads them."""

from typing import Annotated, Any

from typer import Option

from membench.errors import InputError

BudgetOption = Annotated[
    str | None,
    Option(metavar="USD", help="The most dollars to spend on models, or `none` for no cap. [default: 10]"),
]
PriceOption = Annotated[
    list[str] | None,
    Option(
        "--price", metavar="MODEL=IN,OUT", help="A model's dollars for a million input and output tokens."
    ),
]
ModelOption = Annotated[
    list[str] | None,
    Option("--model-option", metavar="[MODEL:]KEY=VALUE", help="A field to add to each request to a model."),
]
DryRunOption = Annotated[bool, Option("--dry-run", help="Show the estimated cost, and spend nothing.")]


def spending_fields(
    budget: str | None, prices: list[str] | None, model_options: list[str] | None
) -> dict[str, Any]:
    """Return the fields of a `Spending` for the flags that were given."""
    from membench.model_config import Spending, parse_model_options

    given = Spending(
        budget=budget,
        prices=dict(map(_read_price, prices or ())),
        model_options=parse_model_options(model_options or ()),
    )
    return given.model_dump(exclude_defaults=True)


def _read_price(text: str) -> tuple[str, list[str]]:
    model, _, dollars = text.rpartition("=")  # A model that is a command may have "=" in its name.
    if not model.strip() or dollars.count(",") != 1:
        raise InputError(
            f"Cannot read the price {text!r}: write MODEL=INPUT,OUTPUT, in dollars a million tokens."
        )
    return model.strip(), dollars.split(",")
