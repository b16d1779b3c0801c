"""Refuses settings of a run that contradict each other, its benchmark or its systems."""

from collections.abc import Mapping

from membench.adapters.registry import ResolvedSystem
from membench.errors import InputError
from membench.models.backend import ROLES
from membench.scoring.judge import judge_prompts
from membench.scoring.rules import Rules
from membench.spec import Mark, RunSpec, repeated


def check_choices(spec: RunSpec, rules: Rules, systems: Mapping[str, ResolvedSystem]) -> None:
    if rules.multiple_choice:
        _check_multiple_choice(spec, systems)
    if spec.judge:
        judge_prompts(rules, spec.judge)
    else:
        for name in RunSpec.marked(Mark.NEEDS_A_MODEL):
            if getattr(spec, name) != RunSpec.model_fields[name].default:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} needs a model. Add --answer-model or --judge-model.")
    if twice := repeated(map(str, (spec.depth, *spec.sweep_k))):
        raise InputError(f"k = {twice[0]} is given twice. --sweep-k takes the values other than --k.")
    if spec.fill_context and spec.sweep_k:
        raise InputError(
            "With --fill-context, k does not limit the hits, so --sweep-k has nothing to vary. "
            "Use --sweep-context-tokens."
        )
    if twice := repeated(map(str, (spec.context_tokens, *spec.sweep_context_tokens))):
        raise InputError(
            f"A context of {twice[0]} tokens is given twice. "
            "--sweep-context-tokens takes the values other than --context-tokens."
        )
    if spec.sweep_k and spec.sweep_context_tokens:
        raise InputError("A sweep varies either k or the context budget. Give only one of the two.")
    known = [*ROLES, *(system.adapter for system in systems.values())]
    for name in spec.limits:
        if name not in known:
            raise InputError(f"There is no endpoint {name} to limit. Choose from {', '.join(known)}.")


def _check_multiple_choice(spec: RunSpec, systems: Mapping[str, ResolvedSystem]) -> None:
    if spec.reader_model is None:
        raise InputError(
            f"{spec.benchmark} is multiple choice, so it needs a model to choose. Add --answer-model."
        )
    for name, system in systems.items():
        if system.traits.answers_itself and system.traits.role == "contender":
            raise InputError(
                f"{name} answers by itself, but only the reader is shown the options of {spec.benchmark}. "
                "Enter a system that can be searched."
            )
