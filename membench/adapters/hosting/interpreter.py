"""Finds the interpreter that the option `python=PATH` names."""

import shutil
from pathlib import Path

from membench.errors import InputError

_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


def find_python(given: str) -> str:
    """Return the interpreter that `given` names, as a program or as an environment's folder.

    Links are not resolved, since that would lead out of a virtual environment.
    """
    path = Path(given).expanduser()
    for candidate in [path / inside for inside in _IN_AN_ENVIRONMENT] if path.is_dir() else [path]:
        if found := shutil.which(candidate):
            return str(Path(found).absolute())
    raise InputError(
        f"There is no Python at {given}. Give python= an interpreter or an environment's folder."
    )
