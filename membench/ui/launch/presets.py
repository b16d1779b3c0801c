"""Defines three preset drafts. The larger two keep the systems, models and real data that were chosen."""

from dataclasses import dataclass
from typing import Any

from membench.benchmarks.registry import get_benchmark
from membench.ui.launch.draft import DEFAULTS, Draft, DraftSystem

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

    def apply(self, draft: Draft) -> None:
        draft.notes, draft.data_problem = [], ""
        if self.smoke:
            draft.values, draft.typed_spending = {}, {}
            draft.systems = [DraftSystem(name) for name in _DEMO_CONTENDERS]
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
