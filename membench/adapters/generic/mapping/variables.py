"""Reads the environment variables that a config names in `inherit_env`."""

import os
from collections.abc import Collection

from dotenv import dotenv_values
from pydantic import SecretStr

from membench.settings import Settings


def read_variables(names: Collection[str], settings: Settings) -> dict[str, str]:
    """Return those variables that are set in the environment, on the Setup page or in a `.env` file."""
    if not names:
        return {}
    files = {
        name: value
        for file in (settings.home / ".env", ".env")
        for name, value in dotenv_values(file, encoding="utf-8-sig").items()
    }
    known = {name.upper(): value for name, value in settings if name.endswith(("_key", "_url"))}
    found = {name: os.environ.get(name) or known.get(name) or files.get(name) for name in names}
    return {
        name: value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in found.items()
        if value is not None
    }
