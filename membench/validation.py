"""Holds the base classes of validated input, and words Pydantic's findings as sentences."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from membench.errors import InputError

Count = Annotated[int, Field(ge=1, le=10**9)]


class UserInput(BaseModel):
    """A Pydantic model that raises `InputError` for a bad value."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(explain_invalid(error)) from None


class Frozen(BaseModel):
    """A model that cannot be changed, and refuses fields that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


def explain_invalid(error: ValidationError) -> str:
    """Word Pydantic's findings as sentences. Only numbers are quoted, since text may hold a key."""
    sentences = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            sentences.append(f"There is no setting called {field}.")
        elif problem["type"] in {"missing", "too_short"}:
            sentences.append(f"No {field} given.")
        else:
            given = f" (got {problem['input']})" if isinstance(problem["input"], int | float) else ""
            sentences.append(f"Bad {field}: {problem['msg'][0].lower()}{problem['msg'][1:]}{given}.")
    return " ".join(sentences)
