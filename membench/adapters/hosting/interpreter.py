"""Finds the interpreter that the option `python=PATH` names."""

import shutil
from pathlib import Path

from membench.errors import InputError

_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


def find_python(given: str) -> str:
    """`given` is a program or an environment's folder. Links stay unresolved, or the environment is lost."""
    path = Path(given).expanduser()
    for candidate in [path / inside for inside in _IN_AN_ENVIRONMENT] if path.is_dir() else [path]:
        if found := shutil.which(candidate):
            return str(Path(found).absolute())
    raise InputError(
        f"There is no Python at {given}. Give python= an interpreter or an environment's folder."
    )
