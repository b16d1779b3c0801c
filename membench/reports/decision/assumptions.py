"""Defines the traffic, prices and limits behind a pick, and keeps the user's own in the home folder."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from membench.errors import InputError
from membench.files import replacing
from membench.reports.model import System
from membench.reports.names import full_name
from membench.validation import explain_invalid

LARGEST = 10**10
Amount = Annotated[float, Field(ge=0, le=LARGEST)]
_saving = threading.Lock()


class _Entered(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Plan(_Entered):
    """A vendor's plan, or what one's own system costs to run, in US dollars. None is not entered."""

    fee: Amount | None = None
    per_message: Amount | None = None
    per_search: Amount | None = None
    per_item: Amount | None = None


class Assumptions(_Entered):
    users: Annotated[int, Field(ge=1, le=LARGEST)] = 1000
    messages: Amount = 100  # For each user in a month, as are `questions`.
    questions: Amount = 20
    reader_price: Amount | None = None  # For a million tokens, where the run has no priced reader.
    plans: dict[str, Plan] = {}
    history: Amount | None = None  # Messages in a user's history. None is one month's.
    window: Annotated[int, Field(ge=1, le=LARGEST)] | None = None  # Tokens. None is the reader's listed one.
    tolerance: Annotated[float, Field(ge=0, le=100)] = 3  # Points that a cheaper or faster pick may cost.
    max_bill: Amount | None = None  # Dollars a month.
    max_latency: Amount | None = None  # Milliseconds for a search, at the 95th percentile.

    def plan_name(self, system: System) -> str:
        """Return the name under which a system's plan is kept, without any run that a comparison appended."""
        name = full_name(system)
        without_run = name.rpartition(" [")[0]
        return without_run if name not in self.plans and without_run in self.plans else name

    def plan_of(self, system: System) -> Plan:
        return self.plans.get(self.plan_name(system), Plan())

    def changed(self, fields: Mapping[str, Any], source: str = "these figures") -> Self:
        """Return a copy with these fields changed. A plan keeps the prices that `fields` does not name."""
        own = self.model_dump()
        merged = own | dict(fields)
        if isinstance(plans := fields.get("plans"), Mapping):
            merged["plans"] = own["plans"] | {
                name: own["plans"].get(name, {}) | plan if isinstance(plan, dict) else plan
                for name, plan in plans.items()
            }
        try:
            return self.model_validate(merged)
        except ValidationError as error:
            raise InputError(f"Cannot use {source}. {explain_invalid(error)}") from None


def saved_path(home: Path) -> Path:
    return home / "bill.json"


def load_assumptions(home: Path) -> Assumptions:
    """Read the user's saved assumptions, or return the defaults if there are none."""
    path = saved_path(home)
    try:
        return Assumptions.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Assumptions()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise InputError(f"Cannot use {path}. Correct or delete it. {explain_invalid(error)}") from None


def save_assumptions(home: Path, assumptions: Assumptions) -> None:
    with replacing(saved_path(home)) as file:
        file.write(assumptions.model_dump_json(indent=2, exclude_none=True).encode())


def change_saved(home: Path, fields: Mapping[str, Any]) -> None:
    """Save a change to these fields alone, so that two tabs do not undo each other's edits."""
    with _saving:
        save_assumptions(home, load_assumptions(home).changed(fields))
