"""Holds the run that the Launch page is editing. Unlike a RunSpec, it may be incomplete."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from membench.adapters.registry import require_no_local_code
from membench.benchmarks.downloading.sources import HUB_PREFIX
from membench.errors import InputError
from membench.redaction import REDACTED
from membench.settings import Settings
from membench.spec import RunSpec, SystemSpec
from membench.store.tables import Run
from membench.ui.models import is_command

DEFAULTS = RunSpec(benchmark="demo", adapters=["bm25"]).model_dump(exclude={"adapters"})
_OF_THE_DATA = (
    *("data", "variant", "benchmark_options", "categories", "cases", "start"),
    *("errata", "acknowledge", "eval_only"),
)
_NEED_A_MODEL = ("answer_style", "answer_prompt", "reader", "judge_style", "judge_prompt", "double_check")


@dataclass
class DraftSystem:
    adapter: str
    options: dict[str, str] = field(default_factory=dict)
    label: str = ""
    key: str = field(default_factory=lambda: secrets.token_hex(4))  # Tells its widgets from its twin's.

    @property
    def spec(self) -> SystemSpec:
        return SystemSpec(adapter=self.adapter, options=self.options, label=self.label.strip() or None)


@dataclass
class Draft:
    systems: list[DraftSystem]
    values: dict[str, Any] = field(default_factory=dict)  # Fields of RunSpec.
    notes: list[str] = field(default_factory=list)  # What a clone had to leave out.

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name, DEFAULTS[name])

    @classmethod
    def cloned(cls, run: Run, settings: Settings) -> Self:
        """Without whatever would choose code to run, since only the command line may do that."""
        spec, directory = run.spec, Path(run.plan.directory)
        draft = cls([], spec.model_dump(exclude={"adapters"}) | {"name": None, "scheduler": None})
        for entry in spec.adapters:
            draft._adopt(entry, settings)
        if any(map(is_command, (spec.answer_model, *spec.judge_models))):
            draft.values["answer_model"] = None if is_command(spec.answer_model) else spec.answer_model
            draft.values["judge_models"] = [model for model in spec.judge_models if not is_command(model)]
            draft.notes.append(
                "Left out: a model that is a local command can be given on the command line only."
            )
        if spec.scheduler:
            draft.notes.append("Left out: a Dask scheduler can be given on the command line only.")
        if spec.keep:
            draft.notes.append(
                "It kept its memories. To query them, see More settings, then Sweep and reuse."
            )
        for name in ("data", "errata"):
            path = draft[name]
            if path and path != "pinned" and not path.startswith((HUB_PREFIX, "~")):
                draft.values[name] = str(directory / path)
        return draft

    @property
    def has_model(self) -> bool:
        return bool(self["answer_model"] or self["judge_models"])

    def choose_benchmark(self, name: str) -> None:
        if name != self["benchmark"]:
            self.values = {key: value for key, value in self.values.items() if key not in _OF_THE_DATA}
            self.values["benchmark"] = name

    def has(self, adapter: str) -> bool:
        return any(system.adapter == adapter for system in self.systems)

    def toggle(self, adapter: str) -> None:
        others = [system for system in self.systems if system.adapter != adapter]
        self.systems = others if self.has(adapter) else [*others, DraftSystem(adapter)]

    def duplicate(self, system: DraftSystem) -> None:
        labels = {each.label for each in self.systems}
        label = next(
            name for n in range(2, len(labels) + 3) if (name := f"{system.adapter} {n}") not in labels
        )
        self.systems.insert(
            self.systems.index(system) + 1, DraftSystem(system.adapter, dict(system.options), label)
        )

    def spec(self, settings: Settings) -> RunSpec:
        """Raises InputError. Nothing leaves the page but through here."""
        if not self.systems:
            raise InputError("Choose at least one memory system.")
        for model, pair in self["prices"].items():
            if None in pair:
                raise InputError(
                    f"Give both prices of {model}, or neither. See More settings, Cost and speed."
                )
        idle = [*(() if self.has_model else _NEED_A_MODEL), *(() if self["until_settled"] else ["margin"])]
        values = {name: self[name] for name in DEFAULTS if name not in idle}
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
        self.systems.append(DraftSystem(entry.adapter, options, entry.label or ""))
        self.notes += [
            f"The option {name} of {entry.adapter} held a secret, so it was not stored. Enter it again."
            for name in entry.options
            if name not in options
        ]
