"""Saves the dashboard's progress from logs to a data set, so that a reload or a restart loses nothing."""

import hashlib
import json
import re
import secrets
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from membench.drafting.logs.layout import Layout
from membench.drafting.spec import DEFAULT_PLANTED, DEFAULT_QUESTIONS, DraftSpec
from membench.errors import InputError
from membench.files import replacing
from membench.model_config import BudgetChoice, ModelOptions, Spending, redact_model_options

_ID = re.compile(r"[0-9a-f]{12}")
_writing = threading.Lock()


@dataclass(frozen=True)
class Choices:
    logs: str = ""
    group_by: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    segments: list[str] = field(default_factory=list)
    redact: bool = True
    with_model: bool = False
    plant: int = DEFAULT_PLANTED
    model: str | None = None
    questions: int = DEFAULT_QUESTIONS
    budget: BudgetChoice = None
    prices: dict[str, list[float]] = field(default_factory=dict)
    model_options: ModelOptions = field(default_factory=dict)
    seed: int = 0
    # By kind of step: the `inputs` of the last one, its `job` if it has one, and its `result` or `error`.
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return Layout(self.columns, self.roles, tuple(self.segments))

    @property
    def spending(self) -> Spending:
        """Return the budget, the model options and the price of the chosen model alone."""
        prices = {model: price for model, price in self.prices.items() if model == self.model}
        return Spending(budget=self.budget, prices=prices, model_options=self.model_options)


@dataclass(frozen=True)
class Workspace:
    """A folder with the user's choices, the drafts made from them, and their reviews."""

    folder: Path

    @classmethod
    def new(cls, home: Path) -> Self:
        """Start a workspace. Nothing is written to disk before its first change."""
        return cls(home / "drafts" / secrets.token_hex(6))

    @classmethod
    def find(cls, home: Path, name: str) -> Self | None:
        folder = home / "drafts" / name
        return cls(folder) if _ID.fullmatch(name) and (folder / "choices.json").is_file() else None

    @classmethod
    def saved(cls, home: Path) -> list[Self]:
        """List the saved workspaces, the latest first."""
        files = sorted((home / "drafts").glob("*/choices.json"), key=lambda file: -file.stat().st_mtime)
        return [cls(file.parent) for file in files]

    @property
    def id(self) -> str:
        return self.folder.name

    def choices(self) -> Choices:
        with suppress(OSError, ValueError, TypeError):
            return Choices(**json.loads((self.folder / "choices.json").read_bytes()))
        return Choices()

    def change(self, **changes: Any) -> None:
        with _writing:
            self._save(replace(self.choices(), **changes))

    def change_spending(self, spending: Spending) -> None:
        """Save the budget, the prices, and those model options that hold no key."""
        masked = redact_model_options(spending.model_options)
        options = {
            model: {name: value for name, value in fields.items() if value == masked[model][name]}
            for model, fields in spending.model_options.items()
        }
        if (saved := spending.model_copy(update={"model_options": options})) != self.choices().spending:
            self.change(**saved.model_dump(mode="json"))

    def record(self, kind: str, outcome: dict[str, Any] | None) -> None:
        with _writing:
            choices = self.choices()
            outcomes = {name: each for name, each in (choices.outcomes | {kind: outcome}).items() if each}
            self._save(replace(choices, outcomes=outcomes))

    def spec(self) -> DraftSpec:
        """Turn the choices into a `DraftSpec`.

        The output is named after everything that decides its questions, so that other choices never replace a
        reviewed draft.
        """
        chosen = self.choices()
        making: dict[str, Any] = {"plant": chosen.plant}
        if chosen.with_model:
            if not chosen.model:
                raise InputError("Choose the model that writes the questions.")
            making = {"model": chosen.model, "questions": chosen.questions}
            making |= {"model_options": chosen.model_options} if chosen.model_options else {}
        making |= {"group_by": chosen.group_by or None, "redact": chosen.redact, "seed": chosen.seed}
        deciding = json.dumps([making, chosen.outcomes.get("overview")], sort_keys=True)
        output = self.folder / f"questions-{hashlib.sha256(deciding.encode()).hexdigest()[:8]}.jsonl"
        spending = chosen.spending.model_dump() if chosen.with_model else {}
        return DraftSpec(logs=Path(chosen.logs), output=output, layout=chosen.layout, **spending | making)

    def _save(self, choices: Choices) -> None:
        with replacing(self.folder / "choices.json") as file:
            file.write(json.dumps(asdict(choices)).encode())
