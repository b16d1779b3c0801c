"""Restores a stored spec's working folder, and the secrets that were redacted from it."""

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress

from membench.errors import InputError
from membench.model_config import format_model_options, is_local_program
from membench.redaction import REDACTED
from membench.spec import RunSpec, SystemSpec
from membench.store.tables import Run


def revive_spec(run: Run, given: Sequence[SystemSpec]) -> RunSpec:
    """Return a run's spec with the secrets of `given`, and change this process to the run's folder."""
    with suppress(OSError):
        os.chdir(run.plan.directory)
    spec = run.spec
    for entry in given:
        if entry.redacted() not in spec.adapters:
            raise InputError(
                f"The spec has changed: run {run.id} has no adapter {entry.redacted()}. "
                f"It has {', '.join(map(str, spec.adapters))}."
            )
    return spec.changed(
        adapters=[next((entry for entry in given if entry.redacted() == old), old) for old in spec.adapters]
    )


def require_command_secrets(*models: str | None) -> None:
    """Refuse a model that is a command whose secret was masked when the run was stored."""
    if any(REDACTED in model for model in filter(None, models)):
        raise InputError("A secret in a model's command was not stored. Pass it by environment variable.")


def require_option_secrets(spec: RunSpec, models: Iterable[str]) -> None:
    """Refuse to call `models` with an option whose secret was masked when it was stored."""
    for model in (each for each in models if not is_local_program(each)):
        for key, value in spec.gateway_config.options_for(model).items():
            scope = model if key in spec.model_options.get(model, {}) else ""
            (text,) = format_model_options({scope: {key: value}})
            if REDACTED in text:
                raise InputError(
                    f"The model option {key} holds a secret, so it was not stored. Give it again: "
                    f"--model-option {shlex.quote(text)}, with the secret in place of {REDACTED}. "
                    'In the dashboard, it is under "Budget, prices and model options".'
                )


def option_changes(stored: RunSpec, spec: RunSpec, models: Iterable[str], when: str) -> list[str]:
    """Return a sentence to disclose for each of `models` that `spec` gives other options than `stored`."""

    def shown(each: RunSpec, model: str) -> str:
        options = {"": each.redacted().gateway_config.options_for(model)}
        return ", ".join(sorted(format_model_options(options))) or "none"

    return [
        f"{when}, the model options of {model or 'every model'} changed from {shown(stored, model)} "
        f"to {shown(spec, model)}."
        for model in models
        if not is_local_program(model) and shown(stored, model) != shown(spec, model)
    ]


def require_secrets(entry: SystemSpec) -> None:
    for option, value in entry.options.items():
        if REDACTED in value:
            raise InputError(
                f"The option {option} of {entry.adapter} is secret, so it was not stored. "
                f"Give it again: --adapter '{entry}', with the secret in place of {REDACTED}."
            )
