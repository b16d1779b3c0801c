"""Lists the variables that the Setup page can set, and saves them to a file on request."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from dotenv import dotenv_values, set_key, unset_key
from pydantic import AliasChoices, SecretStr

from membench.errors import InputError
from membench.redaction import mask_embedded
from membench.settings import Settings
from membench.ui import plain, state
from membench.ui.navigation import link

FIELDS = {
    str(field.validation_alias.choices[0]): name
    for name, field in Settings.model_fields.items()
    if isinstance(field.validation_alias, AliasChoices)
}
# By home: whether saving also writes the file. Like the values, the choice holds for every tab.
remembering: dict[Path, bool] = {}


def point_to_setup(message: str) -> None:
    """Link to the Setup page if the message names one of its variables."""
    if any(name in message for name in FIELDS):
        plain.caption(
            "What you enter on the Setup page lasts until the dashboard stops, unless it is remembered."
        )
        link("Setup", "Enter it on the Setup page")


def remembered_file() -> Path:
    return state.settings().home / ".env"


def status(variable: str, settings: Settings) -> str | None:
    """What may be shown of its value, which for a key is only that there is one."""
    value = getattr(settings, FIELDS[variable])
    if value is None:
        return None
    return "Set" if isinstance(value, SecretStr) else mask_embedded(value)


def apply(values: Mapping[str, str]) -> None:
    """A blank value leaves its variable as it is."""
    given = {name: value.strip() for name, value in values.items() if value.strip()}
    if unusable := [name for name, value in given.items() if not value.isprintable() or "${" in value]:
        raise InputError(f"{unusable[0]} has a character that cannot be part of it. Paste it again.")
    state.entered.update(given)
    if remembering.get(state.settings().home):
        _write({name: state.entered[name] for name in values if name in state.entered})


def can_forget(variables: Iterable[str]) -> bool:
    known = state.entered | dotenv_values(remembered_file(), encoding="utf-8-sig")
    return any(name in known for name in variables)


def forget(variables: Iterable[str]) -> None:
    remembered = dotenv_values(remembered_file(), encoding="utf-8-sig")
    for name in variables:
        state.entered.pop(name, None)
        if name in remembered:
            unset_key(remembered_file(), name)


def _write(values: Mapping[str, str]) -> None:
    path = remembered_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600))
        path.chmod(0o600)
        for name, value in values.items():
            set_key(path, name, value)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. The values last until the dashboard stops."
        ) from None
