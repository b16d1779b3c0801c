"""Reads `adapters.toml` in the home folder, which names specs: `mine = "my_memory.py:MyMemory"`."""

import re
import tomllib
from pathlib import Path
from typing import Any

from membench.errors import InputError
from membench.files import MAX_CONFIG_BYTES, check_size
from membench.settings import Settings
from membench.spec import SystemSpec

_PLAIN_NAME = re.compile(r"\w[\w-]*")


def config_path(settings: Settings) -> Path:
    return settings.home / "adapters.toml"


def read_toml(path: Path) -> dict[str, Any]:
    check_size(path, MAX_CONFIG_BYTES, "a config")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def named_entries(settings: Settings) -> dict[str, SystemSpec]:
    """Return the spec of each name in `adapters.toml`. Relative paths in it start from the home folder."""
    path = config_path(settings)
    entries = {}
    for name, text in (read_toml(path) if path.exists() else {}).items():
        if not isinstance(text, str) or not _PLAIN_NAME.fullmatch(name):
            raise InputError(f'Cannot use {name!r} in {path}. Write one name = "SPEC" on each line.')
        try:
            entries[name] = _with_absolute_paths(SystemSpec.parse(text), settings.home)
        except InputError as error:
            raise InputError(f"Cannot use {name} in {path}. {error}") from None
    return entries


def _with_absolute_paths(spec: SystemSpec, home: Path) -> SystemSpec:
    if (python := spec.options.get("python")) and (home / python).exists():
        spec = spec.model_copy(update={"options": spec.options | {"python": str(home / python)}})
    if spec.is_class_file:
        file, _, class_name = spec.adapter.rpartition(":")
        return spec.model_copy(update={"adapter": f"{home / Path(file).expanduser()}:{class_name}"})
    files = {
        key: str(home / Path(value).expanduser())
        for key, value in spec.options.items()
        if value and (key == "config" or (key == "store" and ".py:" in value))
    }
    return spec.model_copy(update={"options": spec.options | files})
