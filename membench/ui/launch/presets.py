"""Defines three presets for the form. The larger two keep the chosen systems, models and real data."""

from dataclasses import dataclass
from typing import Any

from membench.benchmarks.registry import get_benchmark
from membench.ui.launch.form import DEFAULTS, ChosenSystem, RunForm

_FIRST_REAL_BENCHMARK = "locomo"
_DEMO_CONTENDERS = ("bm25", "word-overlap", "recent")
WHOLE = {name: DEFAULTS[name] for name in ("limit", "max_cases", "categories", "cases", "start", "resample")}


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    values: dict[str, Any]
    controls: tuple[str, ...] = ("no-memory", "oracle")
    smoke: bool = False

    def apply(self, form: RunForm) -> None:
        form.notes, form.data_problem = [], ""
        if self.smoke:
            form.values, form.typed_spending, form.cloned_size = {}, {}, None
            form.systems = [ChosenSystem(name) for name in _DEMO_CONTENDERS]
        elif get_benchmark(form["benchmark"]).smoke:
            form.choose_benchmark(_FIRST_REAL_BENCHMARK)
        form.values |= self.values
        form.systems += [ChosenSystem(control) for control in self.controls if not form.has(control)]

    def describes(self, form: RunForm) -> bool:
        return (
            get_benchmark(form["benchmark"]).smoke == self.smoke
            and all((form[name] or None) == (value or None) for name, value in self.values.items())
            and all(map(form.has, self.controls))
        )


PRESETS = {
    "demo": Preset(
        "Demo", "Three baselines on bundled data. No key, no network.", WHOLE | {"repeats": 1}, smoke=True
    ),
    "quick": Preset(
        "Quick look",
        "A fair sample of 50 real questions.",
        WHOLE | {"limit": 50, "repeats": 1},
    ),
    "defensible": Preset(
        "Defensible",
        "All questions, equal context, four references, three repeats.",
        WHOLE | {"repeats": 3, "k": None, "sweep_k": (), "until_settled": False},
        ("no-memory", "refuse", "full-context", "oracle"),
    ),
}
