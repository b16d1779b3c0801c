"""Runs one step of a command-line memory tool: no shell, a bare environment and a time limit."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import SecretStr

from membench.errors import CallFailed
from membench.models.processes import kill_tree
from membench.redaction import Scrubber, embedded_secrets, is_secret
from membench.settings import Settings

_HARMLESS = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
        *("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA", "SYSTEMDRIVE", "SYSTEMROOT"),
        *("TEMP", "TMP", "USERPROFILE", "WINDIR"),
    }
)
_COMPLAINT_CHARACTERS = 600


def environment(asked_for: Iterable[str] = (), settings: Settings | None = None) -> dict[str, str]:
    """What a program needs in order to start, and no key unless it is asked for by name."""
    variables = {name: value for name, value in os.environ.items() if name.upper() in _HARMLESS}
    known = {name.upper(): value for name, value in settings or () if name.endswith(("_key", "_url"))}
    for name in asked_for:
        value = os.environ.get(name) or known.get(name)  # The settings know `.env` too.
        if value is not None:
            variables[name] = value.get_secret_value() if isinstance(value, SecretStr) else str(value)
    return variables | {"DO_NOT_TRACK": "1", "NO_COLOR": "1", "PYTHONUTF8": "1"}


def run(
    arguments: list[str], *, folder: Path, env: Mapping[str, str], timeout_s: float, text: str = ""
) -> str:
    """What the program printed. `text` is its standard input. Raises CallFailed."""
    program = Path(arguments[0]).name
    expired = threading.Event()
    # Files, since a daemon that the tool starts would keep a pipe open for ever.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(text.encode(errors="replace"))
        given.seek(0)
        try:
            process = subprocess.Popen(arguments, cwd=folder, env=env, stdin=given, stdout=out, stderr=err)
        except (OSError, ValueError) as error:
            raise CallFailed(f"Cannot start {program}: {error}") from None

        def expire() -> None:
            expired.set()
            kill_tree(process)

        # A timer, because `wait(timeout)` polls, which would add up to 50 ms to each measured latency.
        timer = threading.Timer(timeout_s, expire)
        timer.daemon = True
        timer.start()
        try:
            process.wait()
        finally:
            timer.cancel()
            timer.join()
        out.seek(0)
        err.seek(0)
        printed, complaint = (file.read().decode("utf-8-sig", errors="replace") for file in (out, err))
    if expired.is_set():
        raise CallFailed(f"{program} was stopped after {timeout_s:g} s.")
    if process.returncode:
        said = " ".join(_without_keys(complaint or printed, env).split())[-_COMPLAINT_CHARACTERS:]
        raise CallFailed(f"{program} exited with status {process.returncode}: {said}")
    return printed


def _without_keys(text: str, env: Mapping[str, str]) -> str:
    """The run knows nothing of a tool's own keys, so it could not mask them later."""
    named = [value for name, value in env.items() if is_secret(name)]
    return Scrubber([*named, *(secret for value in env.values() for secret in embedded_secrets(value))])(text)
