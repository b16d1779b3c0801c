"""Lists the variables that the Setup page can set, and saves them to a file on request."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from dotenv import dotenv_values, set_key, unset_key
from pydantic import AliasChoices, SecretStr

from membench.errors import InputError
from membench.key_binding import OPENAI_URL, same_server, server_of
from membench.redaction import mask_embedded
from membench.settings import EndpointRole, Settings
from membench.ui import plain, state
from membench.ui.navigation import link

FIELDS = {
    str(field.validation_alias.choices[0]): name
    for name, field in Settings.model_fields.items()
    if isinstance(field.validation_alias, AliasChoices)
}
_SECOND_ROLES: tuple[EndpointRole, ...] = ("judge", "embedding")
# For each home folder, whether saving also writes the file. Like the values, this holds for every tab.
_remembering: dict[Path, bool] = {}


def point_to_setup(message: str) -> None:
    """Link to the Setup page if the message names one of its variables."""
    if any(name in message for name in FIELDS):
        plain.caption(
            "What you enter on the Setup page lasts until the dashboard stops, unless it is remembered."
        )
        link("Setup", "Enter it on the Setup page")


def remembered_file() -> Path:
    return state.settings().home / ".env"


def is_remembering() -> bool:
    """Tell whether saving writes the file. It starts on if the file is in use, so that no old key stays."""
    return _remembering.setdefault(state.settings().home, bool(FIELDS.keys() & _remembered().keys()))


def set_remembering(on: bool) -> None:
    """Turn remembering on or off. Turning it on also writes the values that were saved before."""
    if on and state.entered:
        _refuse_to_redirect_keys(_remembered(), state.entered)
        _write(state.entered)
    _remembering[state.settings().home] = on


def status(variable: str, settings: Settings) -> str | None:
    """Return what may be shown of a variable's value. For a key, that is only the word "Set"."""
    value = getattr(settings, FIELDS[variable])
    if value is None:
        return None
    return "Set" if isinstance(value, SecretStr) else mask_embedded(value)


def apply(values: Mapping[str, str]) -> None:
    """Save the values that were typed. A blank value leaves its variable as it is."""
    given = {name: value.strip() for name, value in values.items() if value.strip()}
    if unusable := [name for name, value in given.items() if not value.isprintable() or "${" in value]:
        raise InputError(f"{unusable[0]} has a character that cannot be part of it. Paste it again.")
    given = _urls_in_use(given) | given
    remember = is_remembering()
    _refuse_to_redirect_keys(state.entered, given)
    known = {name: state.entered[name] for name in values if name in state.entered} | given
    if remember:
        _refuse_to_redirect_keys(_remembered(), known)
    state.entered.update(given)
    if remember:
        _write(known)


def _urls_in_use(given: Mapping[str, str]) -> dict[str, str]:
    """Return the URL that the page shows for each given key. Saving both keeps the key with its server."""
    current = state.settings()
    urls = {name: getattr(current, field) for name, field in FIELDS.items() if name.endswith("_BASE_URL")}
    urls |= {f"{role.upper()}_BASE_URL": current.endpoint(role).base_url for role in _SECOND_ROLES}
    if urls["OPENAI_BASE_URL"] == OPENAI_URL:
        del urls["OPENAI_BASE_URL"]
    return {name: url for name, url in urls.items() if url and name.replace("BASE_URL", "API_KEY") in given}


def _refuse_to_redirect_keys(saved: Mapping[str, str], given: Mapping[str, str]) -> None:
    """Refuse a new URL beside an old key, since the new server would then be sent that key."""
    for name in saved.keys() - given.keys():
        prefix = name.removesuffix("_API_KEY")
        before, after = server_of([saved], prefix), server_of([{**saved, **given}], prefix)
        if prefix != name and not same_server(before, after):
            raise InputError(
                f"The {name} that is saved is for another server. Paste the new server's key too, "
                "or choose Forget first if it needs none."
            )


def _remembered() -> dict[str, str]:
    values = dotenv_values(remembered_file(), encoding="utf-8-sig")
    return {name: value for name, value in values.items() if value}


def can_forget(variables: Iterable[str]) -> bool:
    known = state.entered | _remembered()
    return any(name in known for name in variables)


def forget(variables: Iterable[str]) -> None:
    remembered = _remembered()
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
