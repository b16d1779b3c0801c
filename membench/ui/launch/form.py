"""Holds the run that the Launch page is editing. Unlike a RunSpec, it may be incomplete."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from membench.adapters.registry import require_no_local_code
from membench.benchmarks.downloading.sources import HUB_PREFIX
from membench.errors import InputError
from membench.model_config import Spending
from membench.redaction import REDACTED
from membench.settings import Settings
from membench.spec import EQUAL_CONTEXT_TOKENS, Mark, RunSpec, SystemSpec
from membench.store.runs import require_own
from membench.store.tables import Run
from membench.ui.models import is_command
from membench.ui.spending import read_spending

DEFAULTS = RunSpec(benchmark="demo", adapters=["bm25"]).model_dump(exclude={"adapters"})


@dataclass
class ChosenSystem:
    adapter: str
    options: dict[str, str] = field(default_factory=dict)
    label: str = ""
    key: str = field(default_factory=lambda: secrets.token_hex(4))  # Tells duplicates' widgets apart.

    @property
    def spec(self) -> SystemSpec:
        return SystemSpec(adapter=self.adapter, options=self.options, label=self.label.strip() or None)


@dataclass
class RunForm:
    systems: list[ChosenSystem]
    values: dict[str, Any] = field(default_factory=dict)  # Fields of RunSpec.
    notes: list[str] = field(default_factory=list)  # What a clone had to leave out.
    typed_spending: dict[str, Any] = field(default_factory=dict)  # The budget, prices and options as typed.
    data_problem: str = ""  # Why an upload is not in use.
    cloned_size: int | None = None  # The original's context size, if it may have been fitted to its data.

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name, DEFAULTS[name])

    @classmethod
    def cloned(cls, run: Run, settings: Settings) -> Self:
        """Fill in the form from a run. Settings that name code to run are for the terminal only."""
        require_own(run, "cloned")
        spec, directory = run.spec, Path(run.plan.directory)
        form = cls([], spec.model_dump(exclude={"adapters"}) | {"name": None, "scheduler": None})
        if not spec.names_k and spec.context_size <= EQUAL_CONTEXT_TOKENS:
            form.cloned_size = spec.context_tokens
        for entry in spec.adapters:
            form._adopt(entry, settings)
        if any(map(is_command, (spec.answer_model, *spec.judge_models))):
            form.values["answer_model"] = None if is_command(spec.answer_model) else spec.answer_model
            form.values["judge_models"] = [model for model in spec.judge_models if not is_command(model)]
            form.notes.append(
                "Left out: a model that is a local command can be given on the command line only."
            )
        if spec.scheduler:
            form.notes.append("Left out: a Dask scheduler can be given on the command line only.")
        if spec.keep:
            form.notes.append("It kept its memories. To query them, see More settings, then Sweep and reuse.")
        for name in ("data", "errata"):
            path = form[name]
            if path and path != "pinned" and not path.startswith((HUB_PREFIX, "~")):
                form.values[name] = str(directory / path)
        return form

    @property
    def models(self) -> list[str]:
        return [model for model in (self["answer_model"], *self["judge_models"]) if model]

    @property
    def has_model(self) -> bool:
        return bool(self.models)

    @property
    def first_spending(self) -> Spending:
        """The budget, prices and model options before any edit. A clone has those of its original."""
        return Spending(**{name: self[name] for name in Spending.model_fields})

    def choose_benchmark(self, name: str) -> None:
        if name != self["benchmark"]:
            self.leave_data()
            self.values["benchmark"] = name

    def leave_data(self) -> None:
        """Forget the settings that belong to the current data, such as its categories."""
        stale = RunSpec.marked(Mark.OF_THE_DATA)
        self.values = {key: value for key, value in self.values.items() if key not in stale}
        self.use_data(None)

    def use_data(self, path: str | None, problem: str = "") -> None:
        self.values["data"], self.data_problem = path, problem
        if self.cloned_size and self["context_tokens"] == self.cloned_size:
            self.values["context_tokens"] = None
        self.cloned_size = None

    def has(self, adapter: str) -> bool:
        return any(system.adapter == adapter for system in self.systems)

    def toggle(self, adapter: str) -> None:
        others = [system for system in self.systems if system.adapter != adapter]
        self.systems = others if self.has(adapter) else [*others, ChosenSystem(adapter)]

    def duplicate(self, system: ChosenSystem) -> None:
        labels = {each.label for each in self.systems}
        label = next(
            name for n in range(2, len(labels) + 3) if (name := f"{system.adapter} {n}") not in labels
        )
        self.systems.insert(
            self.systems.index(system) + 1, ChosenSystem(system.adapter, dict(system.options), label)
        )

    def spec(self, settings: Settings) -> RunSpec:
        """Check the form, and return the run that it describes. Raise `InputError` if it cannot start."""
        if not self.systems:
            raise InputError("Choose at least one memory system.")
        idle = [] if self.has_model else RunSpec.marked(Mark.NEEDS_A_MODEL)
        idle += [] if self["until_settled"] else ["margin"]
        values = {name: self[name] for name in DEFAULTS if name not in idle}
        values |= dict(read_spending(self.first_spending, self.typed_spending, self.models))
        spec = RunSpec(**values, adapters=[system.spec for system in self.systems])
        require_no_local_code(spec, settings)
        return spec

    def _adopt(self, entry: SystemSpec, settings: Settings) -> None:
        try:
            require_no_local_code(RunSpec(benchmark=self["benchmark"], adapters=[entry]), settings)
        except InputError as error:
            self.notes.append(f"Left out: {error}")
            return
        options = {name: value for name, value in entry.options.items() if REDACTED not in value}
        self.systems.append(ChosenSystem(entry.adapter, options, entry.label or ""))
        self.notes += [
            f"The option {name} of {entry.adapter} held a secret, so it was not stored. Enter it again."
            for name in entry.options
            if name not in options
        ]
