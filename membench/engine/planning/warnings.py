"""Writes the warnings about a run's systems that can be given before it starts."""

from collections.abc import Mapping

from membench.adapters.registry import ResolvedSystem
from membench.adapters.support.vendor_presets import chosen_preset, preset_note
from membench.benchmarks.protocol import Benchmark, Dataset
from membench.engine.case.reader_context import hits_to_fill
from membench.engine.planning.spending import (
    models_called,
    own_calls,
)
from membench.models.spending.prices import Prices
from membench.settings import Settings
from membench.spec import RunSpec


def system_warnings(
    spec: RunSpec,
    benchmark: Benchmark,
    dataset: Dataset,
    systems: Mapping[str, ResolvedSystem],
    settings: Settings,
) -> list[str]:
    return [
        *_budget_warnings(spec, systems),
        *_price_warnings(spec, systems, settings),
        *_hit_limit_warnings(spec, systems),
        *_evidence_warnings(dataset, systems),
        *_tuning_warnings(benchmark, systems),
        *_preset_notes(spec, systems),
    ]


def _budget_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"The budget cannot be enforced for what {name} spends outside membench."
        for name, system in systems.items()
        if spec.gateway_config.needs_prices and own_calls(spec, system) is None
    ]


def _price_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem], settings: Settings) -> list[str]:
    local: list[str | None] = []
    if settings.endpoint("answer").on_loopback:
        local += models_called(spec, None, systems)
    if settings.endpoint("judge").on_loopback:
        local += spec.judge_models
    prices = Prices(spec.prices)
    return [said for model in dict.fromkeys(local) if model and (said := prices.assumption(model))]


def _hit_limit_warnings(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"{name} returns at most {most:,} hits, which may not fill the context budget."
        for name, system in systems.items()
        if spec.fills_context
        and (most := system.traits.most_hits)
        and most < hits_to_fill(max((spec.context_size, *spec.sweep_context_tokens)))
    ]


def _evidence_warnings(dataset: Dataset, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    wanting = [name for name, system in systems.items() if system.traits.wants_evidence]
    cases = dict.fromkeys(ref.case for ref in dataset.questions)
    questions = (question for case in cases for question in dataset.questions_of(case))
    if not wanting or any(question.evidence or question.evidence_sessions for question in questions):
        return []
    return [f"The data marks no evidence, so {name} is given none and is no ceiling." for name in wanting]


def _tuning_warnings(benchmark: Benchmark, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        f"The defaults of {name} were tuned on this benchmark's {cases}, which flatters it there."
        for name, system in systems.items()
        if (cases := system.info.tuned_on.get(benchmark.name))
    ]


def _preset_notes(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    return [
        preset_note(name, preset, system.options, spec)
        for name, system in systems.items()
        if (preset := chosen_preset(system.info, system.options))
    ]
