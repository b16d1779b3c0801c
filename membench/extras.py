"""Builds the command that adds a missing package to this installation, however it was made."""

import os
import re
import shlex
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


def install_hint(package: str, extra: str | None) -> str:
    """Say how to install `package`. `extra` is the membench extra that brings it, if there is one."""
    quote = _double_quoted if os.name == "nt" else shlex.quote
    return f"Install it with: {' '.join(map(quote, _command(package, extra)))}"


def _command(package: str, extra: str | None) -> list[str]:
    uv = "uv" if shutil.which("uv") else _private_uv() or "uv"
    if (_ROOT / "uv.lock").exists() and Path(sys.prefix).resolve() == _ROOT / ".venv":
        return [uv, "sync", "--project", str(_ROOT), "--inexact", *(["--extra", extra] if extra else [])]
    wanted = _requirements(extra) or [package]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", *wanted]
    return [uv, "pip", "install", "--python", sys.executable, *wanted]


def _private_uv() -> str | None:
    """Find the copy of uv that the Makefile installs when there is none on the PATH."""
    return shutil.which("uv", path=os.pathsep.join(str(_ROOT / ".tools" / f) for f in ("bin", "Scripts")))


def _requirements(extra: str | None) -> list[str]:
    """List an extra's packages, since `membench[extra]` could fetch a stranger's package of that name."""
    try:
        declared = metadata.requires("membench") or []
    except metadata.PackageNotFoundError:
        return []
    return [line.partition(";")[0] for line in declared if re.search(rf"extra == .{extra}.$", line)]


def _double_quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"'
