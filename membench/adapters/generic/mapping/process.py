"""Finds and runs the programs that a config names: no shell, a bare environment and a time limit."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from membench.adapters.generic.mapping.placeholders import fill, fill_arguments
from membench.errors import CallFailed
from membench.models.processes import run_program
from membench.redaction import Scrubber, embedded_secrets, is_secret

_HARMLESS = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
        *("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA", "SYSTEMDRIVE", "SYSTEMROOT"),
        *("TEMP", "TMP", "USERPROFILE", "WINDIR"),
    }
)
_COMPLAINT_CHARACTERS = 600
_VERSION_TIMEOUT_S = 10


def environment() -> dict[str, str]:
    """Return the environment variables that a program needs in order to start. No key is among them."""
    variables = {name: value for name, value in os.environ.items() if name.upper() in _HARMLESS}
    return variables | {"DO_NOT_TRACK": "1", "NO_COLOR": "1", "PYTHONUTF8": "1"}


def locate(template: str, config_dir: Path) -> str | None:
    """Find a program: a bare name on PATH, or a relative path beside the config.

    Return None if it is absent.
    """
    program = fill(template, {"config_dir": str(config_dir)})
    if Path(program).name != program:
        program = str(config_dir / Path(program).expanduser())
    found = shutil.which(program)
    return found and str(Path(found).absolute())


def missing_program(templates: Iterable[str], config_dir: Path) -> str | None:
    for template in templates:
        if not locate(template, config_dir):
            program = fill(template, {"config_dir": str(config_dir)})
            return f"Cannot find the program {program}. Put it on PATH or give its path."
    return None


def printed_version(templates: Sequence[str] | None, config_dir: Path) -> str | None:
    if not templates or not (program := locate(templates[0], config_dir)):
        return None
    with tempfile.TemporaryDirectory() as folder, suppress(CallFailed):
        command = [program, *fill_arguments(templates[1:], {"config_dir": str(config_dir)})]
        printed = run(command, folder=Path(folder), env=environment(), timeout_s=_VERSION_TIMEOUT_S)
        return printed.strip().partition("\n")[0].strip()[:100] or None
    return None


def run(
    arguments: list[str], *, folder: Path, env: Mapping[str, str], timeout_s: float, text: str = ""
) -> str:
    """Run a program with `text` as its standard input, and return what it printed. Raises CallFailed."""
    program = Path(arguments[0]).name
    try:
        result = run_program(arguments, text, timeout_s=timeout_s, folder=folder, env=env)
    except (OSError, ValueError) as error:
        raise CallFailed(f"Cannot start {program}: {error}") from None
    except subprocess.TimeoutExpired:
        raise CallFailed(f"{program} was stopped after {timeout_s:g} s.") from None
    if result.returncode:
        said = error_tail(result.stderr or result.stdout, env)
        raise CallFailed(f"{program} exited with status {result.returncode}: {said}")
    return result.stdout


def error_tail(text: str, env: Mapping[str, str]) -> str:
    """Return the end of a program's error output, with the keys in its environment masked."""
    named = [value for name, value in env.items() if is_secret(name)]
    scrub = Scrubber([*named, *(secret for value in env.values() for secret in embedded_secrets(value))])
    return " ".join(scrub(text).split())[-_COMPLAINT_CHARACTERS:]
