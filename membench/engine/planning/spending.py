"""Finds the models that a run will call, and checks its budget and model options against them."""

from collections.abc import Collection, Container, Mapping, Sequence

from membench.adapters.protocol import CallEstimate
from membench.adapters.registry import ResolvedSystem
from membench.benchmarks.registry import get_benchmark
from membench.jobs.spending import check_option_models, require_prices
from membench.model_config import ModelOptions
from membench.records import Session, Turn
from membench.spec import JudgeSpec, RunSpec

# Enough history to learn which models a system calls.
_ONE_TURN = [Session(id="s1", date=None, turns=[Turn(id="t1", speaker="user", role="user", text="Hello.")])]


def models_called(spec: RunSpec, judge: JudgeSpec | None, systems: Mapping[str, ResolvedSystem]) -> list[str]:
    """Return the models that a run is expected to call. With no systems, it only judges."""
    judging = judge.models if judge and not get_benchmark(spec.benchmark).rules.multiple_choice else ()
    reading = [spec.reader_model] if spec.reader_model and systems else []
    own = (call.model for each in systems.values() for call in own_calls(spec, each) or ())
    return list(dict.fromkeys([*reading, *judging, *own]))


def own_calls(spec: RunSpec, system: ResolvedSystem) -> list[CallEstimate] | None:
    """Return the model calls that a system makes to store one message, or None if they are hidden."""
    return system.estimate(_ONE_TURN, spec.reader_model)


def check_spending(
    spec: RunSpec,
    judge: JudgeSpec | None,
    systems: Mapping[str, ResolvedSystem],
    inherited: Container[str] = (),
) -> list[str]:
    """Refuse a budget that cannot be kept, and options for a model that the run never calls. Return warnings.

    Options for the `inherited` models came from an earlier run, and are let through.
    """
    called = models_called(spec, judge, systems)
    require_prices(spec.gateway_config, called)
    options = {model: fields for model, fields in spec.model_options.items() if model not in inherited}
    return check_options_of_systems(options, systems.values(), spec.reader_model, called)


def check_options_of_systems(
    options: ModelOptions,
    systems: Collection[ResolvedSystem],
    default_model: str | None,
    others: Sequence[str] = (),
) -> list[str]:
    """Refuse options for a model that neither the systems call nor `others` names.

    If a system may call models that it does not announce, the result is a warning instead.
    """
    calls = [system.estimate(_ONE_TURN, default_model) for system in systems]
    models = [*others, *(call.model for each in calls for call in each or ())]
    models += [name for name in options if any(name in each.options.values() for each in systems)]
    announced = None not in calls and all(system.built_in for system in systems)
    return check_option_models(options, models, refuse=announced)
