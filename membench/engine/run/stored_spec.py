"""Restores a stored spec's working folder, and the secrets that were redacted from it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from membench.errors import InputError
from membench.redaction import REDACTED
from membench.spec import RunSpec, SystemSpec
from membench.store.tables import Run


def revive_spec(run: Run, given: Sequence[SystemSpec]) -> RunSpec:
    """`given` repeats adapters of the run with their secrets. For worker processes: it changes folder."""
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


def require_secrets(entry: SystemSpec) -> None:
    for option, value in entry.options.items():
        if REDACTED in value:
            raise InputError(
                f"The option {option} of {entry.adapter} is secret, so it was not stored. "
                f"Give it again: --adapter '{entry}', with the secret in place of {REDACTED}."
            )
