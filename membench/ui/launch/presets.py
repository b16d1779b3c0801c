"""Defines three preset drafts. The larger two keep the systems, models and real data that were chosen."""

from dataclasses import dataclass
from typing import Any

from membench.benchmarks.registry import get_benchmark
from membench.ui.launch.draft import DEFAULTS, Draft, DraftSystem

_FIRST_REAL_BENCHMARK = "locomo"
_DEMO_CONTENDERS = ("bm25", "word-overlap", "recent")
_WHOLE = {name: DEFAULTS[name] for name in ("limit", "max_cases", "categories", "cases", "start", "resample")}


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    values: dict[str, Any]
    controls: tuple[str, ...] = ("no-memory", "oracle")
    smoke: bool = False

    def apply(self, draft: Draft) -> None:
        draft.notes = []
        if self.smoke:
            draft.values, draft.systems = {}, [DraftSystem(name) for name in _DEMO_CONTENDERS]
        elif get_benchmark(draft["benchmark"]).smoke:
            draft.choose_benchmark(_FIRST_REAL_BENCHMARK)
        draft.values |= self.values
        draft.systems += [DraftSystem(control) for control in self.controls if not draft.has(control)]

    def describes(self, draft: Draft) -> bool:
        return (
            get_benchmark(draft["benchmark"]).smoke == self.smoke
            and all((draft[name] or None) == (value or None) for name, value in self.values.items())
            and all(map(draft.has, self.controls))
        )


PRESETS = {
    "demo": Preset(
        "Demo", "Three baselines on bundled data. No key, no network.", _WHOLE | {"repeats": 1}, smoke=True
    ),
    "quick": Preset(
        "Quick look",
        "A stratified sample of 50 real questions.",
        _WHOLE | {"limit": 50, "repeats": 1, "fill_context": False},
    ),
    "defensible": Preset(
        "Defensible",
        "All questions, equal context, four controls, three repeats.",
        _WHOLE | {"repeats": 3, "fill_context": True, "sweep_k": (), "until_settled": False},
        ("no-memory", "refuse", "full-context", "oracle"),
    ),
}
